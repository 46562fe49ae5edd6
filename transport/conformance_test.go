package transport_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/check"
	"github.com/ginbench/ginbench/internal/bench/memdomain"
	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/transport"
	"github.com/ginbench/ginbench/transport/internal/nic"
	"github.com/ginbench/ginbench/transport/internal/ofi"
	"github.com/ginbench/ginbench/transport/internal/shm"
	"github.com/ginbench/ginbench/transport/internal/tcp"
	"github.com/ginbench/ginbench/transport/internal/ucx"
	"github.com/ginbench/ginbench/transport/internal/verbs"
)

// path is one way to open a transport.
type path struct {
	name    string
	prepare func(*testing.T) // may skip
	open    transporttest.Opener
	engine  gin.Engine
	ranks   []int
}

type networkOpener = func(fabric.Job) (fabric.Network, error)

func alone(open networkOpener) transporttest.Opener {
	return func(job fabric.Job) (fabric.Domain, error) { return open(job) }
}

func inPairs(open networkOpener) transporttest.Opener {
	return func(job fabric.Job) (fabric.Domain, error) { return transport.OpenInPairs(job, open) }
}

func overShm(job fabric.Job) (fabric.Domain, error) { return shm.Open(job) }

func overTCP(wanted string) networkOpener {
	return func(job fabric.Job) (fabric.Network, error) { return tcp.Open(job, wanted) }
}

func overOFI(name, provider string, selection ofi.Selection, wrap func(networkOpener) transporttest.Opener, ranks ...int) path {
	selection.Only = []string{provider}
	return path{name, func(t *testing.T) {
		_, absent := ofi.Probe(selection)
		needs.Component(t, "ofi-"+provider, absent)
	}, wrap(func(job fabric.Job) (fabric.Network, error) { return ofi.Open(job, selection) }), "", ranks}
}

func overUCX(name, transports string, wrap func(networkOpener) transporttest.Opener, ranks ...int) path {
	return path{name, func(t *testing.T) {
		t.Setenv("UCX_TLS", transports)
		if strings.Contains(transports, "tcp") {
			t.Setenv("UCX_NET_DEVICES", "lo")
		}
		_, absent := ucx.Probe(false)
		needs.Component(t, "ucx", absent)
	}, wrap(func(job fabric.Job) (fabric.Network, error) { return ucx.Open(job, nic.Choice{}) }), "", ranks}
}

func overVerbs(name string, queuePairs int, engine gin.Engine, wrap func(networkOpener) transporttest.Opener, ranks ...int) path {
	choice := nic.Choice{RDMA: results.RDMA{QueuePairs: &queuePairs}}
	return path{name, func(t *testing.T) { needs.Guest(t) }, wrap(func(job fabric.Job) (fabric.Network, error) { return verbs.Open(job, choice) }), engine, ranks}
}

func needsIPv6(t *testing.T) {
	var absent error
	if interfaces, _ := transport.Probe("tcp"); !strings.Contains(interfaces, " ::1/") {
		absent = errors.New("loopback has no IPv6 address")
	}
	needs.Component(t, "ipv6", absent)
}

var paths = []path{
	{"shm direct", nil, overShm, gin.Direct, []int{2, 5}},
	{"shm queue", nil, overShm, gin.Queue, []int{2, 5}},
	{"shm proxy", nil, overShm, gin.Proxy, []int{2}},
	{"tcp proxy", nil, alone(overTCP("")), gin.Proxy, []int{3}},
	{"tcp", nil, alone(overTCP("")), "", []int{1, 2, 5}},
	{"tcp on IPv6", needsIPv6, alone(overTCP("::1")), "", []int{2}},
	{"shm and tcp", nil, inPairs(overTCP("")), "", []int{5}},
	{"shm and tcp, queued", nil, inPairs(overTCP("")), gin.Queue, []int{4}},
	overOFI("ofi tcp", "tcp", ofi.Selection{}, alone, 2, 3),
	overOFI("ofi tcp, atomics", "tcp", ofi.Selection{Atomics: true}, alone, 2),
	overOFI("ofi shm, atomics", "shm", ofi.Selection{Cheapest: nic.WritesInOrder, Atomics: true}, alone, 2),
	overOFI("ofi tcp, unordered and split", "tcp", ofi.Selection{Cheapest: nic.Confirmed, MaxBytes: 30000}, alone, 3),
	overOFI("ofi tcp, signals held back", "tcp", ofi.Selection{Cheapest: nic.RMAInOrder}, alone, 2),
	overOFI("ofi shm, as if gets overtook", "shm", ofi.Selection{Cheapest: nic.WritesInOrder}, alone, 3),
	overOFI("ofi shm", "shm", ofi.Selection{}, alone, 2, 3),
	overOFI("ofi sockets", "sockets", ofi.Selection{}, alone, 2),
	overOFI("shm and ofi", "tcp", ofi.Selection{}, inPairs, 3),
	overUCX("ucx tcp", "tcp", alone, 2, 3),
	overUCX("ucx sm", "sm,self", alone, 2, 3),
	overUCX("shm and ucx", "tcp", inPairs, 3),
	overVerbs("verbs", 1, "", alone, 1, 3),
	overVerbs("verbs, striped", 3, "", alone, 2),
	overVerbs("verbs, striped, proxy", 2, gin.Proxy, alone, 2),
	overVerbs("shm and verbs", 1, "", inPairs, 3),
}

// quickPaths has each transport once.
var quickPaths = []string{"shm direct", "shm queue", "tcp", "shm and tcp", "ofi shm", "ucx sm"}

func onEveryPath(t *testing.T, test func(*testing.T, path)) {
	for _, p := range paths {
		t.Run(p.name, func(t *testing.T) {
			if !slices.Contains(quickPaths, p.name) {
				needs.Time(t)
			}
			if p.prepare != nil {
				p.prepare(t)
			}
			test(t, p)
		})
	}
}

func conform(t *testing.T, p path, ranks int, checks []check.Check) (all []results.Check) {
	err := transporttest.RunRanks(ranks, time.Minute, func(job *transporttest.Job) error {
		domain, err := p.open(job)
		if err != nil {
			return err
		}
		setup := check.Setup{Job: job, Domain: domain, Engine: p.engine, Seed: uint64(ranks), Timeout: 10 * time.Second,
			OpenMemory: func(job fabric.Job) (*memdomain.Domain, error) { return memdomain.Open(job, domain, nil) }}
		for _, c := range checks {
			result, err := c.Run(setup)
			if err != nil {
				return err
			} else if job.Rank() == 0 {
				all = append(all, result)
			}
		}
		return domain.Close()
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestEveryTransportConforms(t *testing.T) {
	onEveryPath(t, func(t *testing.T, p path) {
		if testing.Short() && len(p.ranks) > 1 {
			p.ranks = p.ranks[:len(p.ranks)-1]
		}
		for _, ranks := range p.ranks {
			for _, result := range conform(t, p, ranks, check.Litmus) {
				if result.Outcome == results.Fail {
					t.Errorf("%d ranks, %s: %s", ranks, result.Name, result.Reason)
				}
			}
		}
	})
}

func TestAutoTakesTheFirstNetworkThatEveryRankHas(t *testing.T) {
	broken := func(fabric.Job) (fabric.Network, error) { return nil, errors.New("broken") }
	err := transporttest.RunRanks(3, 10*time.Second, func(job *transporttest.Job) error {
		absentOnOne := transport.NewCandidate("first", []error{nil, nil, errors.New("no NIC")}[job.Rank()], broken)
		working := transport.NewCandidate("second", nil, overTCP(""))
		_, _, err := transport.OpenFirst(job, []transport.Candidate{transport.NewCandidate("first", nil, broken), working})
		if err == nil || !strings.Contains(err.Error(), "transport first, chosen automatically: broken") {
			t.Errorf("a NIC that every rank has but that fails gave %v", err)
		}
		if _, reasons, _ := transport.OpenFirst(job, []transport.Candidate{absentOnOne}); !slices.Equal(reasons, []string{"first, on host localhost: no NIC"}) {
			t.Errorf("rank %d has the reasons %q", job.Rank(), reasons)
		}
		network, _, err := transport.OpenFirst(job, []transport.Candidate{absentOnOne, working})
		if err != nil {
			return err
		}
		return network.Close()
	})
	if err != nil {
		t.Error(err)
	}
}

func TestOnlyAMissingProviderForDeviceMemoryIsUnsupported(t *testing.T) {
	_, absent := ofi.Probe(ofi.Selection{})
	needs.Component(t, "ofi-tcp", absent)
	selection := ofi.Selection{Only: []string{"nonesuch"}, DeviceMemory: true}
	_ = transporttest.RunRanks(2, 10*time.Second, func(job *transporttest.Job) error {
		if _, err := ofi.Open(job, selection); !fabric.IsUnsupported(err) || !strings.Contains(err.Error(), "FI_HMEM") {
			t.Errorf("rank %d, without a provider: %v", job.Rank(), err)
		}
		if _, err := job.AllGather(nil); job.Rank() == 1 {
			return errors.Join(err, errors.New("rank 1 has gone"))
		}
		if _, err := ofi.Open(job, selection); err == nil || fabric.IsUnsupported(err) {
			t.Errorf("without a peer: %v", err)
		}
		return nil
	})
}
