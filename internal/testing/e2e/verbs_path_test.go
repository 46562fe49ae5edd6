package e2e_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/results"
)

// These tests are of the path that traffic takes in the guest, as its packets show it, and of what is said when that is broken.

// ownVerbs is the verbs transport, with rank 0 on rxe0 and rank 1 on rxe1.
func ownVerbs(t *testing.T) string { return " -w 0 --nic rxe0,rxe1" + verbsLibraries(t)[0].flags() }

// change runs a command now, and another when the test ends.
func change(t *testing.T, do, undo string) {
	start(t, do).exits(0)
	t.Cleanup(func() { start(t, undo).exits(0) })
}

// addSecondAddresses returns the index that their GIDs get.
func addSecondAddresses(t *testing.T) (index int) {
	for rail := range 2 {
		device, address := fmt.Sprint("rxe", rail), fmt.Sprintf(" 10.78.0.%d/24 dev rail%d", rail+1, rail)
		t.Cleanup(func() { awaitGIDs(t, device, 2) })
		change(t, "ip address add"+address, "ip address del"+address)
		awaitGIDs(t, device, 3)
	}
	return 2
}

func settingsOf(record results.Record) string { return fmt.Sprint(record.Ranks[0].NIC.Settings()) }

func TestVerbsSettingsShowInThePackets(t *testing.T) {
	onVerbs(t, func(t *testing.T, l verbsLibrary) {
		const stream = " ginbench bw -b 64K -e 64K -t 4 -n 4 -w 0 --nic rxe0,rxe1 --format json"
		if l.transport == "ofi" {
			start(t, "env "+l.environment+stream+" --tclass 96"+l.flags()).exits(2).says("--tclass has no effect on --transport ofi")
			start(t, "env NCCL_IB_TC=96 "+l.environment+stream+l.flags()).exits(0).says("libfabric cannot follow NCCL_IB_TC=96")
			return
		}
		gid, conf := addSecondAddresses(t), filepath.Join(t.TempDir(), "nccl.conf")
		queuePairs := 3
		if l.name == "ucx 1.13" {
			start(t, "env "+l.environment+stream+" --qps 3"+l.flags()).exits(1).says("--qps needs UCX 1.16")
			queuePairs = 1
		}
		write(t, conf, fmt.Sprintf("NCCL_IB_TC=160\nNCCL_IB_ADDR_RANGE=10.78.0.0/24\nNCCL_IB_QPS_PER_CONNECTION=%d\n", queuePairs))
		for _, c := range []struct {
			variables, flags, source    string
			gid, class, mtu, queuePairs int
		}{
			{"", "", "10.77.0.1", 1, 0, 1024, 1},
			{"NCCL_CONF_FILE=" + conf, "", "10.78.0.1", gid, 160, 1024, queuePairs},
			{"NCCL_IB_TC=160 NCCL_IB_GID_INDEX=1", fmt.Sprintf(" --gid_index %d --tclass 96 --sl 2 --mtu 512 --qps %d", gid, queuePairs), "10.78.0.1", gid, 96, 512, queuePairs},
		} {
			var p *process
			var record results.Record
			packets := capture(t, func() {
				p = start(t, "env "+l.environment+" "+c.variables+stream+c.flags+l.flags())
				record = p.ranOnVerbs(l)
			})
			ports := map[int]bool{}
			for _, got := range packets {
				if got.opcode != writeFirst {
					continue
				}
				const headerAndChecksum = 16 + 4
				ports[got.sourcePort] = true
				if got.source.String() != c.source || got.trafficClass != c.class || got.bytes != c.mtu+headerAndChecksum {
					p.fatalf("a write was sent as %+v, want %+v", got, c)
				}
			}
			if len(ports) != c.queuePairs {
				p.fatalf("the writes took %d queue pairs, want %d", len(ports), c.queuePairs)
			}
			if want := fmt.Sprintf("[gid_index %d tclass %d ", c.gid, c.class); !strings.HasPrefix(settingsOf(record), want) {
				p.fatalf("the record has %s, want %s", settingsOf(record), want)
			}
		}
	})
}

func TestVerbsInfoAndThePlacementGiveTheSettings(t *testing.T) {
	flags := ownVerbs(t)
	start(t, "env NCCL_IB_TC=106 ginbench -n 5 --qps 2"+flags).exits(0).prints(`^#   nic rxe1 .*  gid_index 1  tclass 106  sl 0  mtu 1024  qps 2$`)
	if got, want := transportInfo(t, "NCCL_IB_TC=106 NCCL_IB_HCA=^rxe0", "verbs").Detail, "rxe1 (gid_index 1, tclass 106, sl 0, mtu 1024, qps 1)"; got != want {
		t.Errorf("info says %q, want %q", got, want)
	}
}

func TestVerbsNCCLIBHCAAndAListNarrowTheChoice(t *testing.T) {
	onVerbs(t, func(t *testing.T, l verbsLibrary) {
		command := "env " + l.environment + " %s ginbench ping -b 8 -e 8 -n 5 -w 0 --format json" + l.flags()
		if p := start(t, fmt.Sprintf(command, "NCCL_IB_HCA=^rxe0")); nicsOf(p.ranOnVerbs(l)) != "rxe1 rxe1" {
			p.fatalf("want both ranks on rxe1")
		}
		start(t, fmt.Sprintf(command, "NCCL_IB_HCA=mlx5")).exits(1).says("NCCL_IB_HCA=mlx5 leaves it out")
		if p := start(t, fmt.Sprintf(command, "UCX_NET_DEVICES=rxe0:1,rxe1:1")); nicsOf(p.ranOnVerbs(l)) != "rxe0 rxe1" {
			p.fatalf("want a device for each rank")
		}
	})
}

func TestVerbsAStrongSignalFollowsPutsOnEveryQueuePair(t *testing.T) {
	flags := ownVerbs(t)
	// Loss holds up one queue pair while the others go on.
	change(t, "tc qdisc add dev rail0 root netem loss 0.5%", "tc qdisc del dev rail0 root")
	start(t, "env NCCL_IB_TIMEOUT=14 ginbench pingpong --gin_op put_signal -t 8 -b 3K -e 3K --variants all -n 100 --qps 4"+flags).exits(0)
}

// inRounds counts the packets of a benchmark's rounds, and those rounds. Between them come the signals of barriers and a short
// write that announces the next, each with its acknowledgement.
func inRounds(packets []packet, messageBytes int) (count, rounds int) {
	between := true
	for _, p := range packets {
		switch {
		case p.opcode == datagram:
		case p.opcode == fetchAdd, p.messageBytes != 0 && p.messageBytes != messageBytes:
			count, between = count-1, true
		case p.messageBytes == messageBytes && between:
			count, rounds, between = count+1, rounds+1, false
		default:
			count++
		}
	}
	return count, rounds
}

func TestVerbsPostWhatNCCLsProxyPosts(t *testing.T) {
	flags := ownVerbs(t)
	for op, want := range map[string][]byte{"put": {writeOnly}, "get": {readRequest}, "signal": {fetchAdd}, "put_signal": {writeOnly, fetchAdd}} {
		const iterations = 50
		var sent []byte
		sizes := " -b 100 -e 100"
		if op == "signal" {
			sizes = ""
		}
		for _, p := range capture(t, func() { start(t, fmt.Sprint("ginbench ping --gin_op ", op, sizes, " -n ", iterations, flags)).exits(0) }) {
			if p.source.String() == "10.77.0.1" && (p.opcode == fetchAdd || p.messageBytes == 100) {
				sent = append(sent, p.opcode)
			}
		}
		// The rest are the signals around each round.
		if found := bytes.Count(sent, want); found < iterations || len(bytes.ReplaceAll(bytes.ReplaceAll(sent, want, nil), []byte{fetchAdd}, nil)) > 0 {
			t.Errorf("%s sent the opcodes %v", op, sent)
		}
	}
}

func TestVerbsSendNoMorePacketsThanPerftest(t *testing.T) {
	const iterations = 1000
	flags := ownVerbs(t)
	program(t, "perftest", "ib_write_lat")
	// A round of ping-pong has two exchanges that are not timed.
	for _, c := range []struct {
		tool, benchmark string
		untimed         int
	}{{"ib_write_lat", "pingpong --gin_op put", 2}, {"ib_read_lat", "ping --gin_op get", 0}} {
		for _, size := range []int{100, 4096} {
			theirs := float64(len(capture(t, func() {
				common := fmt.Sprintf("%s -x 1 -F -s %d -n %d -d ", c.tool, size, iterations)
				server := start(t, common+"rxe1")
				server.eventually("it listens", func() bool { return server.beside("ss", "-Hltn", "sport = 18515") != "" })
				start(t, common+"rxe0 127.0.0.1").exits(0)
				server.exits(0)
			}))) / iterations
			all := capture(t, func() {
				start(t, fmt.Sprintf("ginbench %s -b %d -e %[2]d -n %d%s", c.benchmark, size, iterations, flags)).exits(0)
			})
			packets, rounds := inRounds(all, size)
			messages := len(slices.DeleteFunc(all, func(p packet) bool { return p.source.String() != "10.77.0.1" || p.messageBytes != size }))
			if messages != iterations+rounds*c.untimed {
				t.Errorf("%s sent %d messages in %d rounds", c.benchmark, messages, rounds)
			}
			ours := float64(packets) / float64(messages)
			t.Logf("%s, %d bytes: %.3f packets, and ours %.3f in %d rounds", c.tool, size, theirs, ours, rounds)
			if ours > theirs {
				t.Errorf("%s sends more packets than %s", c.benchmark, c.tool)
			}
		}
	}
}

// On Soft-RoCE a post is one write to the device's file, a poll is no system call, and any other verb is an ioctl.
func TestVerbsTheTimedLoopOnlyPostsAndPolls(t *testing.T) {
	flags := ownVerbs(t)
	otherCalls := func(iterations int) int {
		log, signals := filepath.Join(t.TempDir(), "calls"), 0
		for _, p := range capture(t, func() {
			// With -D the exit status is ginbench's. strace's own is now and then 1, for a ptrace error as the threads end.
			start(t, fmt.Sprintf("%s -D -f -qq -o %s -e signal=none -e trace=write,ioctl,read,mmap -P /dev/infiniband/uverbs0 ginbench pingpong --gin_op put_signal -b 100 -e 100 -n %d%s",
				program(t, "perftest", "strace"), log, iterations, flags)).exits(0)
		}) {
			if p.source.String() == "10.77.0.1" && (p.opcode == fetchAdd || p.opcode == datagram || p.opcode == writeOnly && p.messageBytes != 100) {
				signals++
			}
		}
		text := string(must(os.ReadFile(log)))
		posts := strings.Count(text, " write(")
		if posts < iterations || posts > signals {
			t.Errorf("%d posts for %d signals and other messages, though a put shares its signal's", posts, signals)
		}
		return len(regexp.MustCompile(`(?m)^\d+ +\w+\(`).FindAllString(text, -1)) - posts
	}
	if few, many := otherCalls(10), otherCalls(200); many > few+5 || few == 0 {
		t.Errorf("10 iterations make %d other calls, and 200 make %d", few, many)
	}
}

func TestVerbsQueuePairsAreMadeOnlyForPeersInUse(t *testing.T) {
	const ranks = 8
	file := filepath.Join(t.TempDir(), "record.json")
	p := start(t, fmt.Sprint("ginbench sendrecv -b 8 -e 8000 -i 8 -n 2 -w 0 -J ", file, " --np ", ranks, verbsLibraries(t)[0].flags()))
	p.awaitRows(file, 1)
	// Barriers and the announcing of rounds need some peers too. Each connection has a queue pair at both ends.
	const allToAll = 2 * ranks * (ranks - 1)
	if made := strings.Count(p.beside("rdma", "resource", "show", "qp"), "type RC"); made < 2*ranks || made > allToAll*2/3 {
		p.fatalf("%d ranks have %d queue pairs", ranks, made)
	}
}

func TestVerbsAWrongGIDOrMTUIsNamed(t *testing.T) {
	onVerbs(t, func(t *testing.T, l verbsLibrary) {
		command := "env " + l.environment + " %s ginbench -n 5 --nic rxe0 %s" + l.flags()
		if l.transport == "ofi" {
			start(t, fmt.Sprintf(command, "", "--mtu 4096")).exits(2).says("--mtu has no effect on --transport ofi")
			return
		}
		start(t, fmt.Sprintf(command, "NCCL_IB_GID_INDEX=7", "")).exits(1).says(`GID index 7 of rxe0, which NCCL_IB_GID_INDEX=7 asks for, is empty; the port has .*GID 1 \(10.77.0.1, RoCE v2\)`)
		start(t, fmt.Sprintf(command, "", "--mtu 4096")).exits(1).says(`--mtu 4096 is above the active MTU of rxe0, which is 1024`)
		if l.transport == "ucx" {
			start(t, fmt.Sprintf(command, "UCX_IB_GID_INDEX=7", "")).exits(1).says(`GID index 7 of rxe0, which UCX_IB_GID_INDEX asks for, is empty`)
		}
	})
}

func TestVerbsPortsWithDifferentMTUsTakeTheSmaller(t *testing.T) {
	flags := ownVerbs(t)
	change(t, "ip link set rail0 mtu 4200", "ip link set rail0 mtu 1500")
	p := start(t, "ginbench bw -b 64K -e 64K -n 3 --format json"+flags).exits(0).says("rxe1 of host guest has an MTU of only 1024, where others have 4096")
	if !strings.Contains(settingsOf(p.record()), "mtu 1024") {
		p.fatalf("want the smaller MTU in the record")
	}
}

func TestVerbsAPathThatDropsLongPacketsIsNamed(t *testing.T) {
	flags := ownVerbs(t)
	// tbf passes no packet above its burst. Behind netem it drops them as a switch would, without telling the sender.
	change(t, "tc qdisc add dev rail0 root handle 1: netem delay 1us", "tc qdisc del dev rail0 root")
	start(t, "tc qdisc add dev rail0 parent 1:1 tbf rate 1gbit burst 800 limit 1mb").exits(0)
	start(t, "env NCCL_IB_TIMEOUT=14 ginbench ping -b 64 -e 4K -f 64 -n 3"+flags).exits(1).
		says(`^ginbench: .*rank 1 \(host guest\) at rxe1, GID 1 .*a put of 4096 bytes from rxe0 .*retry counter exceeded.*smaller MTU`)
	start(t, "ginbench ping -b 4K -e 4K -n 3 --mtu 512"+flags).exits(0)
}

func TestVerbsAPeerThatCannotBeReachedIsNamed(t *testing.T) {
	flags := strings.Replace(ownVerbs(t), "-T 120", "-T 15", 1)
	change(t, "tc qdisc add dev rail0 root netem loss 100%", "tc qdisc del dev rail0 root")
	start(t, "ginbench -n 5"+flags).exits(1).says(`^ginbench: .*rank \d \(host guest\) at rxe\d, GID 1 .*no answer .* to a request to connect .*no route`)
}

func TestVerbsALinkThatIsLostIsNamed(t *testing.T) {
	flags := ownVerbs(t)
	for name, c := range map[string]struct{ do, undo, want string }{
		"packets": {"tc qdisc add dev rail0 root netem loss 100%", "tc qdisc del dev rail0 root", `rank \d \(host guest\) at rxe\d, .* from rxe\d .*retry counter exceeded`}, // rank 1 loses its acknowledgements
		"port":    {"ip link set rail1 down", "ip link set rail1 up", `the port rxe\d of host guest has gone down`},
	} {
		t.Run(name, func(t *testing.T) {
			p, _, file := underWay(t, "env NCCL_IB_TIMEOUT=15", "-n 5"+flags)
			t.Cleanup(func() {
				awaitGIDs(t, "rxe0", 2)
				awaitGIDs(t, "rxe1", 2)
			})
			change(t, c.do, c.undo)
			p.exits(1).says("^ginbench: .*"+c.want).kept(file, results.Failed, "rxe")
		})
	}
}

func TestVerbsMoEPairsAndEveryEngine(t *testing.T) {
	l := verbsLibraries(t)[0]
	for _, words := range []string{"moe --np 3 --tokens 4 --hidden 128 -n 2 -w 0", "pairs", "pingpong --engine proxy -n 5 -w 0", "bw --pattern incast --np 3 -b 4K -e 4K -n 5 -w 0"} {
		for _, queuePairs := range []string{"1", "2"} {
			status := map[string]int{"pairs": 4}[words] // one pair is too few for a verdict
			if p := start(t, "ginbench "+words+" --format json --qps "+queuePairs+l.flags()); len(p.exits(status).recordOnVerbs(l).Results) == 0 {
				p.fatalf("no rows")
			}
		}
	}
}

func TestVerbsRegisterGPUMemoryAsADMABuf(t *testing.T) {
	flags, library := ownVerbs(t), filepath.Join(t.TempDir(), "interposed.so")
	start(t, "cc -shared -fPIC -o "+library+" testdata/dmabuf_verbs.c -Wl,--no-as-needed -libverbs").exits(0)
	gpus := withGPUs(t, 2) + "GINBENCH_VERBS_LIBRARY=" + library
	flags = " -b 5000 -e 5000 -n 3 --engine proxy --local_mem_type device --remote_mem_type device" + flags
	for _, benchmark := range []string{"pingpong --gin_op put_signal", "ping --gin_op get", "bw --gin_op put_counter -c 2 -t 2"} {
		start(t, gpus+" ginbench "+benchmark+flags).exits(0)
	}
	start(t, gpus+" ginbench pairs --mem_type device --bytes 64K --format json --transport verbs -T 120").exits(4).usesMemories("device")
	start(t, gpus+" NO_DMABUF=1 ginbench ping"+flags).exits(1).says("rxe. takes the GPU's memory neither as a dma-buf .* nor as peer memory")
}

func TestVerbsConnectWithECEAndDespiteSlowARP(t *testing.T) {
	flags, library := ownVerbs(t), filepath.Join(t.TempDir(), "interposed.so")
	start(t, "cc -shared -fPIC -o "+library+" testdata/connecting_verbs.c -Wl,--no-as-needed -libverbs").exits(0)
	command := " GINBENCH_VERBS_LIBRARY=" + library + " ginbench pingpong -n 3 -w 0" + flags
	start(t, "env"+command).exits(0)
	start(t, "env NCCL_IB_ECE_ENABLE=0"+command).exits(1).says("ibv_modify_qp to RTR: invalid argument")
}

// UCX splits a put among its paths, on which the end may arrive first.
func TestVerbsAPutThatMayLandOutOfOrderIsNotJustWatched(t *testing.T) {
	libraries := verbsLibraries(t)
	l := libraries[len(libraries)-1]
	for queuePairs, want := range map[string]string{"1": "relaxed", "2": "strict"} {
		p := start(t, l.env()+" ginbench pingpong --gin_op put -b 64K -e 64K -n 3 -w 0 --format json --qps "+queuePairs+l.flags())
		if got := p.ranOnVerbs(l).Results[0].Options.PutOrder; got != want {
			p.fatalf("the order is %s, want %s", got, want)
		}
	}
}
