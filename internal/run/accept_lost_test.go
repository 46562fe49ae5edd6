package run

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ginbench/ginbench/results"
)

func TestWhoIsBlamedForTheEndOfARun(t *testing.T) {
	for name, value := range map[string]string{"SLURM_STEP_NODELIST": "n[1-4]", "SLURM_STEP_TASKS_PER_NODE": "2(x3),1", "SLURM_PROCID": "0", "SLURMD_NODENAME": "n1",
		"SLURM_STEP_NUM_TASKS": "7", "SLURM_STEP_NUM_NODES": "4"} {
		t.Setenv(name, value)
	}
	for _, c := range []struct {
		kind               results.FailureKind
		hosts, unreachable []string
		ranks              []int
		layout, want       string
	}{
		{kind: results.FailureDied, hosts: []string{"n3"}, want: "[n3]"},
		{kind: results.FailureDied, hosts: []string{"n2", "n3", "n4"}, want: "[]"},
		{kind: results.FailureUnresponsive, hosts: []string{"n1"}, want: "[n1]"},
		// Both sides of a cut, as rank 0 sees it and as the rank that reports for it does.
		{kind: results.FailureUnresponsive, hosts: []string{"n2", "n3", "n4"}, unreachable: []string{"n2", "n3", "n4"}, want: "[n1]"},
		{kind: results.FailureUnresponsive, hosts: []string{"n1"}, unreachable: []string{"n1"}, want: "[n1]"},
		{kind: results.FailureUnresponsive, hosts: []string{"n2"}, unreachable: []string{"n2"}, want: "[n2]"},
		{kind: results.FailureUnresponsive, hosts: []string{"n1"}, unreachable: []string{"n1", "n3", "n4"}, want: "[n2]"},
		{kind: results.FailureUnresponsive, hosts: []string{"n2", "n3"}, unreachable: []string{"n2", "n3"}, want: "[n1 n2 n3 n4]"},
		{kind: results.FailureUnresponsive, hosts: []string{"n1"}, unreachable: []string{"n1", "n4"}, want: "[n1 n2 n3 n4]"},
		{kind: results.FailureNotJoined, ranks: []int{4, 5, 6}, layout: "block:cyclic", want: "[n3 n4]"},
		{kind: results.FailureNotJoined, ranks: []int{4}, layout: "cyclic", want: "[]"},
		{kind: results.FailureNotJoined, ranks: []int{2, 3, 4, 5, 6}, want: "[]"},
	} {
		t.Setenv("SLURM_DISTRIBUTION", c.layout)
		if got := fmt.Sprint(lostHosts(results.Failure{Kind: c.kind, Hosts: c.hosts, Ranks: c.ranks}, strings.Fields("n1 n2 n3 n4"), c.unreachable)); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestBehindAFirewallNeitherOfTwoHostsIsBlamedAlone(t *testing.T) {
	a := &Accept{Pairs: &Pairs{}, own: "n1", hosts: []results.Host{{Name: "n1"}, {Name: "n2"}}}
	if got := a.lostBy(results.Failure{Kind: results.FailureUnresponsive, Hosts: []string{"n2"}}); len(got) != 2 {
		t.Errorf("blames %v", got)
	}
}

func TestThePingPortKeepsNoStrangerWaiting(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	go hangUp(listener)
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("got %v, want it closed without a word", err)
	}
}

func TestAHostThatOnlyWaitedForASilentOneIsNotBlamed(t *testing.T) {
	answered := map[string][]netip.AddrPort{"n2": {{}}} // an address that is not valid fails at once, and sends nothing
	a := &Accept{Pairs: &Pairs{}, own: "n1", hosts: []results.Host{{Name: "n1"}, {Name: "n2"}, {Name: "n3"}, {Name: "n4"}}, pinger: pinger{answered: answered}}
	if got := a.lostBy(results.Failure{Kind: results.FailureUnresponsive, Hosts: []string{"n1"}}); !slices.Equal(got, []string{"n2"}) {
		t.Errorf("blames %v", got)
	}
}
