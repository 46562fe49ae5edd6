// Command peers runs ginbench turn by turn beside the packaged tools that do the same job, and prints the
// ratios. make bench runs it. A peer that is not installed is left out.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/ginbench/ginbench/internal/results/ingest"
	"github.com/ginbench/ginbench/stats"
)

// meter makes one launch, and gives its mean time in microseconds.
type meter func() (float64, error)

type match struct {
	name, peer   string
	ours, theirs meter
}

var (
	binary = flag.String("ginbench", "bin/ginbench", "the binary")
	turns  = flag.Int("turns", 7, "launches of each side")
	only   = flag.String("only", "", "play only the matches with this in their name")
)

func command(ctx context.Context, line string) (*exec.Cmd, error) {
	words := strings.Fields(line)
	for _, word := range words {
		if !strings.Contains(word, "=") { // the program, after any variables
			_, absent := exec.LookPath(word)
			return exec.CommandContext(ctx, "env", words...), absent
		}
	}
	return nil, errors.New("no program")
}

func output(line string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	c, err := command(ctx, line)
	if err != nil {
		return nil, err
	}
	printed, err := c.Output()
	if failure := (*exec.ExitError)(nil); errors.As(err, &failure) {
		err = fmt.Errorf("%s: %w: %s", line, err, bytes.TrimSpace(failure.Stderr))
	}
	return printed, err
}

// ginbench takes the last row, which for moe is of both phases.
func ginbench(before, flags string) meter { return ginbenchRow(before, flags, -1) }

func ginbenchRow(before, flags string, row int) meter {
	return func() (float64, error) {
		printed, err := output(fmt.Sprintf("%s %s %s --format json", before, *binary, flags))
		if err != nil {
			return 0, err
		}
		records, err := ingest.Read("ginbench", bytes.NewReader(printed))
		if err != nil {
			return 0, err
		}
		rows := records[0].Results
		return *rows[(len(rows)+row)%len(rows)].TimeUS.Mean, nil
	}
}

const port = "13399"

// served runs a client against its server, and takes a column of the client's last line.
func served(server, client string, column int) meter {
	return func() (float64, error) {
		ctx, stop := context.WithCancel(context.Background())
		defer stop()
		c, err := command(ctx, server)
		if err == nil {
			err = c.Start()
		}
		if err != nil {
			return 0, err
		}
		defer func() { stop(); _ = c.Wait() }()
		for began := time.Now(); time.Since(began) < 10*time.Second; time.Sleep(10 * time.Millisecond) {
			if listening, err := output("ss -Hltn sport = :" + port); err != nil || len(listening) > 0 {
				break
			}
		}
		printed, err := output(client)
		lines := strings.Split(strings.TrimSpace(string(printed)), "\n")
		if fields := strings.Fields(lines[len(lines)-1]); err == nil && len(fields) > column {
			return strconv.ParseFloat(fields[column], 64)
		}
		return 0, errors.Join(err, fmt.Errorf("%s printed no figure", client))
	}
}

func ucx(transports, flags string) meter {
	program := "UCX_TLS=" + transports + " UCX_NET_DEVICES=lo ucx_perftest -p " + port
	return served(program+" -c 0", program+" 127.0.0.1 -c 1 -f "+flags, 3)
}

func libfabric(provider string) meter {
	program := "FI_TCP_IFACE=lo fi_pingpong -p " + provider + " -e rdm -S 8 -I 10000"
	return served(program+" -B "+port, program+" -P "+port+" 127.0.0.1", 6)
}

// The variables that give each library a path.
const (
	ucxShm, ucxTCP = "UCX_TLS=sm,self", "UCX_TLS=tcp UCX_NET_DEVICES=lo"
	ofiShm, ofiTCP = "FI_PROVIDER=shm", "FI_PROVIDER=tcp FI_TCP_IFACE=lo"
)

// stream gives the time for each put, of the 32 in an iteration.
func stream(before, flags string) meter {
	iteration := ginbench(before, "bw -b 8 -e 8 -t 32 -n 60000 "+flags)
	return func() (float64, error) {
		us, err := iteration()
		return us / 32, err
	}
}

func matches() []match {
	const put = "pingpong --gin_op put -b 8 -e 8 "
	latency, rate := ucx("sm,self", "-t ucp_put_lat -s 8 -n 500000"), ucx("sm,self", "-t ucp_put_bw -s 8 -n 2000000")
	all := []match{
		{"shm signal ping-pong", "ucx_perftest add_lat", ginbench("", "pingpong --transport shm -n 500000"),
			ucx("sm,self", "-t add_lat -x posix -d memory -s 8 -n 500000")},
		{"shm put ping-pong", "ucx_perftest ucp_put_lat", ginbench("", put+"--transport shm -n 500000"), latency},
		{"shm stream of puts", "ucx_perftest ucp_put_bw", stream("", "--transport shm"), rate},
		{"ucx (sm) put ping-pong", "ucx_perftest ucp_put_lat", ginbench(ucxShm, put+"--transport ucx -n 500000"), latency},
		{"ucx (sm) stream of puts", "ucx_perftest ucp_put_bw", stream(ucxShm, "--transport ucx --gin_ag"), rate},
		{"ucx (tcp) put ping-pong", "ucx_perftest ucp_put_lat", ginbench(ucxTCP, put+"--transport ucx -n 10000"), ucx("tcp", "-t ucp_put_lat -s 8 -n 10000")},
		{"ofi (shm) put ping-pong", "fi_pingpong", ginbench(ofiShm, put+"--transport ofi -n 10000"), libfabric("shm")},
		{"ofi (tcp) put ping-pong", "fi_pingpong", ginbench(ofiTCP, put+"--transport ofi -n 10000"), libfabric("tcp")},
	}
	all = append(all, signalMatches()...)
	const openMPI = "mpirun.openmpi --allow-run-as-root -np 2 --mca pml ob1 --mca btl "
	libraries := [][3]string{{"Open MPI", "shm", openMPI + "self,vader"}, {"MPICH", "shm", "mpirun.mpich -np 2 -bind-to core"},
		{"Open MPI", "tcp", openMPI + "self,tcp --mca btl_tcp_if_include lo"}}
	if _, absent := exec.LookPath("mpirun.openmpi"); absent != nil { // which is Debian's name
		libraries = [][3]string{{"mpirun", "shm", "mpirun -np 2"}}
	}
	for _, flags := range []string{put + "-n 20000", "all_reduce -b 8 -e 8 -n 20000", "all_reduce -b 64K -e 64K -n 1000", "all_reduce -b 4M -e 4M -n 40",
		"all_reduce -b 4M -e 4M --touch=false -n 40", "alltoall -b 4M -e 4M -n 40", "moe -n 40"} {
		for _, l := range libraries {
			name, _, _ := strings.Cut(flags, " -n ")
			all = append(all, match{l[1] + " " + name, l[0], ginbench("", flags+" --transport "+l[1]), ginbench(l[2], flags+" --transport mpi")})
		}
	}
	return append(all, kvMatches(libraries)...)
}

// signalMatches are of signals, and the collectives built on them, through libfabric and UCX.
func signalMatches() (all []match) {
	const (
		mpirun = " mpirun.openmpi --allow-run-as-root -np 2 --mca pml "
		onUCX  = mpirun + "ucx --mca pml_ucx_tls any --mca pml_ucx_devices any"
		onOFI  = mpirun + "cm --mca mtl ofi --mca mtl_ofi_provider_include tcp;ofi_rxm"
	)
	for _, path := range []struct {
		name, transport, variables, mpi string
		iterations                      int
	}{{"ucx (sm)", "ucx", ucxShm, onUCX, 30000}, {"ucx (tcp)", "ucx", ucxTCP, onUCX, 3000}, {"ofi (shm)", "ofi", ofiShm, "", 30000}, {"ofi (tcp)", "ofi", ofiTCP, onOFI, 3000}} {
		exchange := fmt.Sprintf("pingpong --transport %s -b 8 -e 8 -n %d --gin_op ", path.transport, path.iterations)
		all = append(all, match{path.name + " put_signal ping-pong", "our put ping-pong", ginbench(path.variables, exchange+"put_signal"), ginbench(path.variables, exchange+"put")})
		for _, c := range []struct {
			name, size string
			fewer      int
		}{{"all_reduce", "8", 1}, {"alltoall", "4K", 1}, {"all_reduce", "1M", 50}} {
			if flags := fmt.Sprintf("%s -b %s -e %[2]s -n %d --transport ", c.name, c.size, path.iterations/c.fewer); path.mpi != "" {
				all = append(all, match{path.name + " " + c.name + " " + c.size, "Open MPI on it", ginbench(path.variables, flags+path.transport), ginbench(path.variables+path.mpi, flags+"mpi")})
			}
		}
	}
	return all
}

func (m match) play() (string, error) {
	var ours, theirs, ratios []float64
	for range max(*turns, 1) {
		peer, err := m.theirs()
		if err != nil {
			return "", err
		}
		own, err := m.ours()
		if err != nil {
			return "", err
		}
		ours, theirs, ratios = append(ours, own), append(theirs, peer), append(ratios, own/peer)
	}
	return fmt.Sprintf("%10.3f %10.3f %6.2f", stats.Median(ours), stats.Median(theirs), stats.Median(ratios)), nil
}

func main() {
	flag.Parse()
	log.SetFlags(0)
	fmt.Printf("%-40s %-25s %10s %10s %6s\n", "microseconds, medians of the turns", "peer", "ginbench", "peer", "ratio")
	status := 0
	for _, m := range matches() {
		if !strings.Contains(m.name, *only) {
			continue
		}
		figures, err := m.play()
		if errors.Is(err, exec.ErrNotFound) {
			figures = "not installed"
		} else if err != nil {
			log.Print(err)
			figures, status = "failed", 1
		}
		fmt.Printf("%-40s %-25s %s\n", m.name, m.peer, figures)
	}
	os.Exit(status)
}
