package e2e_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/results"
)

const secret = "a-secret-that-is-easy-to-search-for"

// on starts words on one of the cluster's hosts, with only the variables that they set.
func (h hosts) on(t *testing.T, host, words string) *process {
	return start(t, fmt.Sprintf("%s/run %[1]s/rsh %s exec env CUDA_VISIBLE_DEVICES= %s", h, host, words))
}

// node starts the one of a job of so many hosts that has a number.
func (h hosts) node(t *testing.T, rank, count int, words string) *process {
	return h.on(t, fmt.Sprint("n", rank+1), fmt.Sprintf("GINBENCH_SECRET=%s %s --nnodes %d --node_rank %d --master_addr n1", secret, words, count, rank))
}

func (p *process) awaitSaying(text string) {
	p.t.Helper()
	p.eventually("it says "+text, func() bool { return strings.Contains(p.stderr.String(), text) })
}

func (p *process) hasRanksOn(want ...string) results.Record {
	p.t.Helper()
	record := p.record()
	var got []string
	for _, rank := range record.Ranks {
		got = append(got, rank.Host)
	}
	if !slices.Equal(got, want) {
		p.fatalf("the ranks are on %v, want %v", got, want)
	}
	if strings.Contains(p.stdout.String()+p.stderr.String(), secret) {
		p.fatalf("the secret is in the output")
	}
	return record
}

func TestNodesJoinInAnyOrderAndSayWhoIsMissing(t *testing.T) {
	h := ownCluster(t, 3, 1)
	names := string(must(os.ReadFile(string(h) + "/hosts")))
	const command = " all_reduce -b 8 -e 8 -n 5 -w 0 --format json --master_addr master --nnodes 3 --node_rank "
	early := h.on(t, "n3", "GINBENCH_SECRET="+secret+" ginbench"+command+"2 --np 2")
	early.awaitSaying("waiting: node 0 does not answer at master:29500")
	write(t, string(h)+"/hosts", names+"10.77.0.1 master\n")
	first := h.on(t, "n1", "GINBENCH_SECRET="+secret+" ginbench"+command+"0")
	first.awaitSaying("2 of 3 nodes have joined; missing: node 1")
	late := h.on(t, "n2", withGPUs(t, 3)+"GINBENCH_SECRET="+secret+" ginbench"+command+"1")
	if record := first.exits(0).hasRanksOn("n1", "n2", "n2", "n2", "n3", "n3"); record.Launcher != "nodes" {
		first.fatalf("the launcher is %s", record.Launcher)
	}
	early.exits(0)
	late.exits(0)
}

func TestASchedulersVariablesStandInForTheFlags(t *testing.T) {
	h := hosts(cluster(t))
	for _, variables := range []string{
		"WORLD_SIZE=2 RANK=%d MASTER_ADDR=n1 MASTER_PORT=23456",
		"PET_NNODES=2 PET_NODE_RANK=%d PET_NPROC_PER_NODE=auto PET_MASTER_ADDR=n1 PET_MASTER_PORT=29500",
		"LWS_GROUP_SIZE=2 LWS_WORKER_INDEX=%d LWS_LEADER_ADDRESS=n1",
		`SKYPILOT_NUM_NODES=2 SKYPILOT_NODE_RANK=%d SKYPILOT_NODE_IPS="$(seq -f 10.77.0.%%g 2)"`,
	} {
		command := "GINBENCH_SECRET=" + secret + " " + variables + " ginbench -n 20 --format json"
		second := h.on(t, "n2", fmt.Sprintf(command, 1))
		h.on(t, "n1", fmt.Sprintf(command, 0)).exits(0).hasRanksOn("n1", "n2")
		second.exits(0)
	}
}

func TestEveryKindOfCommandRunsOnNodes(t *testing.T) {
	h := hosts(cluster(t))
	for command, status := range map[string]int{
		"ginbench doctor": anyStatus, "ginbench pairs": 4, "ginbench check --only strong": 0, "ginbench reg -e 4K -n 2": 0,
		"ginbench moe --tokens 2 --hidden 128 -n 2": 0, asProgram(t, "all_reduce_perf") + " -e 8 -n 2": 0,
	} {
		second := h.node(t, 1, 2, command+" --format json")
		h.node(t, 0, 2, command+" --format json").exits(status).hasRanksOn("n1", "n2")
		second.exits(0)
	}
}

func TestANodesOwnMistakesShowAtOnce(t *testing.T) {
	start(t, "env -u GINBENCH_SECRET ginbench --nnodes 2 --node_rank 1 --master_addr localhost").exits(1).says("^  export GINBENCH_SECRET=")
	start(t, "ginbench --nnodes 2 --node_rank 0 --master_addr localhost -J /absent/record.json").exits(2).says("-J")
	start(t, "ginbench --nnodes 1 --np 2 -n 100 --format json").exits(0).hasTheFourVariants("nodes")
}

func TestNobodyElseJoinsOrStallsNodes(t *testing.T) {
	needs.Time(t)
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	address := free.Addr().(*net.TCPAddr)
	_ = free.Close()
	node := func(key, flags string, rank int) *process {
		return start(t, fmt.Sprintf("env GINBENCH_SECRET=%s ginbench %s --format json --nnodes 2 --node_rank %d --master_addr %s --master_port %d", key, flags, rank, address.IP, address.Port))
	}
	first := node(secret, "-n 20", 0)
	first.awaitSaying("missing: node 1")
	for i := range 40 {
		stranger := must(net.Dial("tcp", address.String()))
		defer func() { _ = stranger.Close() }()
		must(stranger.Write([]byte(strings.Repeat("GET / HTTP/1.0\r\n", i%8))))
	}
	node("another", "-n 20", 1).exits(1).says("does not accept this GINBENCH_SECRET")
	node(secret, "-n 30", 1).exits(1).says("was refused, because its arguments are")
	node("another", "-n 20", 0).exits(1).says("node 0 cannot listen")
	second := node(secret, "-n 20", 1)
	first.exits(0).hasTheFourVariants("nodes")
	second.exits(0)
}

func TestTwoHostsWithOneNumberAreBothNamed(t *testing.T) {
	h := ownCluster(t, 3, 1)
	for number, want := range map[int]string{0: "hosts n1 and n3 both claim to be node 0", 1: "hosts n[23] and n[23] both claim to be node 1"} {
		twin := fmt.Sprintf("GINBENCH_SECRET=%s ginbench barrier --nnodes 3 --node_rank %d --master_addr n1", secret, number)
		all := []*process{h.node(t, 0, 3, "ginbench barrier"), h.node(t, 1, 3, "ginbench barrier")}
		all[1].awaitSaying("missing: node 2")
		for _, p := range append(all, h.on(t, "n3", twin)) {
			p.exits(1).says("^ginbench: " + want)
		}
	}
}

func TestEveryNodeNamesTheOneThatNeverCame(t *testing.T) {
	h := ownCluster(t, 3, 1)
	file := filepath.Join(t.TempDir(), "record.json")
	first, second := h.node(t, 0, 3, "ginbench barrier -T 5 -J "+file), h.node(t, 1, 3, "ginbench barrier -T 5 -J "+file)
	for _, p := range []*process{first, second} { // of which either may give up first
		p.exits(1).says("^ginbench: gave up after 5s: 2 of 3 nodes have joined; missing: node 2(; left again: node 1)?$")
	}
	if failure := first.recordIn(file).Failure; !failure.Is(results.FailureNotJoined) {
		t.Errorf("the failure is %+v", failure)
	}
}

func TestALostNodeCanBeReplacedWhileTheJobWaits(t *testing.T) {
	h := ownCluster(t, 3, 1)
	const command = "ginbench barrier -n 5 --format json"
	first, lost := h.node(t, 0, 3, command), h.node(t, 1, 3, command)
	lost.awaitSaying("missing: node 2")
	h.on(t, "n2", "ip link set eth0 down").exits(0)
	successor := h.on(t, "n3", "GINBENCH_SECRET="+secret+" "+command+" --nnodes 3 --node_rank 1 --master_addr n1")
	successor.awaitSaying("waiting")
	last := h.node(t, 2, 3, command)
	first.exits(0).hasRanksOn("n1", "n3", "n3")
	successor.exits(0)
	last.exits(0)
}
