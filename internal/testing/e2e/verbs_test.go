package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/results"
)

// These tests run on the kernel's verbs stack, in the guest of .ci/guest. It has the Soft-RoCE devices
// rxe0 and rxe1, and is emulated, so no time means anything there.

// verbsLibrary is one version of one library.
type verbsLibrary struct {
	name, transport string
	version         string // a pattern
	// environment has what any program needs there, and onDevice what picks a device, by its number.
	environment, onDevice string
}

func verbsLibraries(t *testing.T) []verbsLibrary {
	needs.Guest(t)
	newer := os.Getenv("GINBENCH_TEST_LIBRARIES")
	_, err := os.Stat(newer + "/libucp.so.0")
	needs.Component(t, "newer-libraries", err)
	takesLonger(t, 10)
	// The newer libraries bring their own libibverbs, so a process has both or neither.
	both := fmt.Sprintf("GINBENCH_OFI_LIBRARY=%s/libfabric.so.1 GINBENCH_UCX_LIBRARY=%[1]s/libucp.so.0", newer)
	return []verbsLibrary{
		{"verbs", "verbs", `^$`, "", "NCCL_IB_HCA==rxe%d"},
		{"libfabric 1", "ofi", `^1\.`, "", "FI_VERBS_IFACE=rail%d"},
		{"libfabric 2", "ofi", `^2\.`, both, "FI_VERBS_IFACE=rail%d"},
		// Within a host UCX would rather share memory.
		{"ucx 1.13", "ucx", `^1\.13`, "UCX_TLS=rc_v,ud_v UCX_UD_VERBS_ETH_DGID_CHECK=n", "UCX_NET_DEVICES=rxe%d:1"},
		{"ucx 1.2x", "ucx", `^1\.2\d`, "UCX_TLS=rc_v,ud_v " + both, "UCX_NET_DEVICES=rxe%d:1"},
	}
}

func onVerbs(t *testing.T, test func(*testing.T, verbsLibrary)) {
	for _, l := range verbsLibraries(t) {
		t.Run(l.name, func(t *testing.T) { test(t, l) })
	}
}

// env puts every rank on rxe0.
func (l verbsLibrary) env() string { return "env " + l.environment + " " + fmt.Sprintf(l.onDevice, 0) }

func (l verbsLibrary) flags() string { return " -T 120 --transport " + l.transport }

var libraryComplaint = regexp.MustCompile(`UCX +(WARN|ERROR|DIAG)|libfabric:`)

// ranOnVerbs also requires that the library had nothing to complain of, in closing for instance.
func (p *process) ranOnVerbs(l verbsLibrary) results.Record {
	p.t.Helper()
	return p.exits(0).recordOnVerbs(l)
}

func (p *process) recordOnVerbs(l verbsLibrary) results.Record {
	p.t.Helper()
	record := p.record()
	if !regexp.MustCompile(l.version).MatchString(record.Build.Libraries["libfabric"]+record.Build.Libraries["ucx"]) || libraryComplaint.MatchString(p.stderr.String()) {
		p.fatalf("want a quiet run on %s", l.name)
	}
	for _, row := range record.Results {
		if !strings.Contains(row.Transport, l.transport) || !strings.Contains(row.Provider, "rxe") && row.Test != "reg" {
			p.fatalf("a row ran on %s, %s", row.Transport, row.Provider)
		}
	}
	return record
}

func TestVerbsMainJobUnderOpenMPI(t *testing.T) {
	onVerbs(t, func(t *testing.T, l verbsLibrary) {
		p := start(t, openMPI(t)+" -np 2 env "+l.environment+" ginbench -n 20 -w 2 --format json"+l.flags())
		p.ranOnVerbs(l)
		p.hasTheFourVariants("pmix")
	})
}

func TestVerbsEveryOpAndVariant(t *testing.T) {
	onVerbs(t, func(t *testing.T, l verbsLibrary) {
		const sizes = " -b 1 -e 70K -f 264" // inline, copied and zero-copy
		for _, c := range []struct {
			words string
			rows  int
		}{
			{"pingpong --gin_op put" + sizes, 6}, {"pingpong --gin_op put --strict_order" + sizes, 6}, {"pingpong --gin_op put_signal" + sizes, 12},
			{"ping --gin_op put" + sizes, 6}, {"ping --gin_op put_signal" + sizes, 12}, {"ping --gin_op put_counter" + sizes, 6},
			{"ping --gin_op get" + sizes, 6}, {"ping --gin_op signal", 4},
			{"bw -t 3 --gin_ag --gin_op put" + sizes, 6}, {"bw -t 3 --gin_bd --gin_op put_signal" + sizes, 12}, {"bw -t 3 --gin_op put_counter" + sizes, 6},
			{"bw -t 3 --gin_ag --gin_bd --gin_op get" + sizes, 6}, {"bw -t 3 -c 2 --gin_op signal", 4},
		} {
			p := start(t, l.env()+" ginbench "+c.words+" --variants all --gin_tx_depth 8 -n 5 -w 0 --format json"+l.flags())
			rows := p.ranOnVerbs(l).Results
			if len(rows) != c.rows {
				p.fatalf("want %d rows", c.rows)
			}
			for _, row := range rows {
				p.checkRow(row)
				if row.Op == "put_signal" && !row.Options.Bidirectional && *row.RoundTripsPerOp > 0 { // which ends with an ordered get
					p.fatalf("signals cost %v round trips", *row.RoundTripsPerOp)
				}
			}
		}
	})
}

func TestVerbsCheck(t *testing.T) {
	onVerbs(t, func(t *testing.T, l verbsLibrary) {
		// Every check opens new workers, whose usual buffers take the emulator seconds to pin.
		const fewBuffers = " UCX_IB_RX_QUEUE_LEN=256 UCX_IB_RX_BUFS_GROW=256 UCX_IB_TX_BUFS_GROW=128"
		p := start(t, l.env()+fewBuffers+" ginbench check --mem_type host --format json"+l.flags())
		unclaimed := map[string]string{"verbs": "memory/host/lazy memory/host/pointer", "ofi": "gin/passive memory/host/lazy memory/host/pointer",
			"ucx": "gin/claimed_order gin/passive memory/host/pointer memory/host/invalidate"}[l.transport]
		var skipped []string
		record := p.ranOnVerbs(l)
		for _, c := range record.Checks {
			if c.Outcome != results.Pass {
				skipped = append(skipped, c.Name)
			}
		}
		if strings.Join(skipped, " ") != unclaimed || record.Memory[0].Device != "rxe0" {
			p.fatalf("want all to pass on rxe0 but %s", unclaimed)
		}
	})
}

func TestVerbsRegistration(t *testing.T) {
	onVerbs(t, func(t *testing.T, l verbsLibrary) {
		p := start(t, l.env()+" ginbench reg --mem_type host -b 4K -e 1M -f 256 -n 3 -w 0 --format json"+l.flags())
		if rows := p.ranOnVerbs(l).Results; len(rows) != 4 {
			p.fatalf("want two calls at two sizes")
		}
	})
}

func TestVerbsCollectivesOnThreeRanks(t *testing.T) {
	onVerbs(t, func(t *testing.T, l verbsLibrary) {
		for _, collective := range []string{"all_reduce --algo all", "alltoall", "broadcast"} {
			p := start(t, l.env()+" ginbench "+collective+" --np 3 -b 48 -e 200K -f 4096 -n 2 -w 0 --format json"+l.flags())
			rows := p.ranOnVerbs(l).Results
			if len(rows) < 2 {
				p.fatalf("want two sizes")
			}
			for _, row := range rows {
				p.checkRow(row)
			}
		}
	})
}

func packetsSent(device string) int {
	return must(strconv.Atoi(strings.TrimSpace(string(must(os.ReadFile("/sys/class/infiniband/" + device + "/ports/1/hw_counters/sent_pkts"))))))
}

func TestVerbsFromOneDeviceToTheOther(t *testing.T) {
	onVerbs(t, func(t *testing.T, l verbsLibrary) {
		const bytes, packetBytes, iterations = 64 << 10, 1024, 10
		before := [2]int{packetsSent("rxe0"), packetsSent("rxe1")}
		onOwnDevice := script(t, fmt.Sprintf(`exec env %s %s $ginbench "$@"`, l.environment, strings.Replace(l.onDevice, "%d", "$rank", 1)))
		p := start(t, fmt.Sprintf("%s -np 2 %s pingpong --gin_op put_signal -b %d -e %[3]d -n %d -w 0 --format json%s", mpich(t), onOwnDevice, bytes, iterations, l.flags()))
		p.checkRow(p.ranOnVerbs(l).Results[0])
		for number, device := range []string{"rxe0", "rxe1"} {
			if sent := packetsSent(device) - before[number]; sent < iterations*bytes/packetBytes {
				p.fatalf("%s sent %d packets", device, sent)
			}
		}
	})
}

// onTwoHosts gives the words that start ginbench with no transport named. Soft-RoCE works only in the first network
// namespace, so these hosts differ in their names and in their kernels' ids.
func (l verbsLibrary) onTwoHosts(t *testing.T, prefix string) string {
	folder := t.TempDir()
	for _, host := range []string{"0", "1"} {
		write(t, filepath.Join(folder, host), strings.ReplaceAll("xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxa\n", "x", host))
	}
	environment := strings.Replace(l.environment, "UCX_TLS=rc_v,ud_v", "", 1)
	if l.transport != "verbs" { // auto takes the first of the three that works
		environment += " GINBENCH_VERBS_LIBRARY=/no/lib.so"
	}
	if l.transport == "ofi" {
		environment += " GINBENCH_UCX_LIBRARY=/no/lib.so"
	}
	onOwnHost := script(t, fmt.Sprintf(`exec unshare --uts --mount --ipc sh -ec "hostname n$rank; mount --bind %s/$rank /proc/sys/kernel/random/boot_id; exec %s env %s $ginbench $*"`,
		folder, prefix, environment))
	return mpich(t) + " -np 2 " + onOwnHost + " -n 20 -w 2 -T 120 --require_hosts 2 --format json"
}

func TestVerbsAutoBetweenTwoHosts(t *testing.T) {
	onVerbs(t, func(t *testing.T, l verbsLibrary) {
		p := start(t, l.onTwoHosts(t, ""))
		p.ranOnVerbs(l)
		p.hasTheFourVariants("pmi")
	})
}

// The site's scripts often keep UCX off the fabric, for MPI's sake.
func TestVerbsAPlainBuildTakesRDMAUnderOpenMPI(t *testing.T) {
	l, usual := verbsLibraries(t)[0], ginbench
	t.Cleanup(func() { ginbench = usual })
	ginbench = os.Getenv("GINBENCH_TEST_PLAIN_BINARY")
	if transportInfo(t, "", "ucx").Available {
		t.Fatal("the binary is not a plain build")
	}
	_, ranks, _ := strings.Cut(l.onTwoHosts(t, "env UCX_TLS=tcp"), " -np 2 ")
	onOwnHost, _, _ := strings.Cut(ranks, " ")
	start(t, openMPI(t)+" -np 2 "+onOwnHost).exits(0).prints(`^# rank 1  host n1 .* transport verbs$`, `^ +strong +skip +\d+ `)
}

func TestVerbsAutoNeverTakesTCPForWantOfLockedMemory(t *testing.T) {
	onVerbs(t, func(t *testing.T, l verbsLibrary) {
		start(t, l.onTwoHosts(t, "prlimit --memlock=0 setpriv --bounding-set -ipc_lock")).exits(anyFailure).says(`^ginbench: .*ulimit -l`)
	})
}

func TestVerbsAKilledPeerIsNamed(t *testing.T) {
	onVerbs(t, func(t *testing.T, l verbsLibrary) {
		p, pids, file := underWay(t, l.env(), "-n 5 -w 0"+l.flags())
		p.signal("KILL", pids[1])
		// Within a row the NIC may be the first to tell. Between two rows only the control channel does.
		p.exits(1).says(`^ginbench: (ping put, \d+ bytes: .*rank 1 \(host guest|rank 1 \(host guest, pid \d+\) died)`)
		p.kept(file, results.Failed, "rank 1")
		p.leavesNoneOf(pids)
	})
}

func TestVerbsALowLimitOnLockedMemoryIsNamed(t *testing.T) {
	onVerbs(t, func(t *testing.T, l verbsLibrary) {
		asUser := func(limit int, flags string) *process {
			return start(t, fmt.Sprintf("prlimit --memlock=%d setpriv --reuid 1000 --regid 1000 --clear-groups --inh-caps -all %s ginbench %s -n 5 -w 0 --format json%s",
				limit, l.env(), flags, l.flags()))
		}
		// A user must be able to reach the libraries and the binary. The guest's writes are thrown away.
		for _, file := range []string{ginbench, os.Getenv("GINBENCH_TEST_LIBRARIES")} {
			for folder := filepath.Dir(file); folder != "/"; folder = filepath.Dir(folder) {
				_ = os.Chmod(folder, must(os.Stat(folder)).Mode()|0o005)
			}
		}
		const enough = 160 << 20
		asUser(enough, "").ranOnVerbs(l)
		for _, c := range []struct {
			limit int
			flags string
		}{{16 << 10, ""}, {8 << 20, "ping -b 8M -e 8M"}, {enough, "ping -b 100M -e 100M"}} {
			p := asUser(c.limit, c.flags).exits(1)
			found := regexp.MustCompile(`(?m)^ginbench: .*locked memory \(ulimit -l\) is (\d+) bytes on host guest, but (\d+) bytes are needed`).FindStringSubmatch(p.stderr.String())
			if found == nil || found[1] != strconv.Itoa(c.limit) || must(strconv.Atoi(found[2])) <= c.limit || strings.Contains(p.stderr.String(), l.transport+": rank ") {
				p.fatalf("want the limit and the bytes needed, and no peer blamed")
			}
		}
	})
}
