package run

import (
	"errors"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ginbench/ginbench/internal/bench/hosts"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/internal/transport/netaddr"
)

// pinger lets a rank that has lost touch find out whether it is the one that is cut off. The first rank of each
// host listens on a port, and reads nothing: the kernel's handshake is the answer, even from a stopped process.
type pinger struct {
	mu       sync.Mutex
	answered map[string][]netip.AddrPort // by host: the addresses that answered at the start
}

// contact is how to reach a host, and Slurm's name for it.
type contact struct {
	Node      string           `json:",omitempty"`
	Addresses []netip.AddrPort `json:",omitempty"`
}

// answerTimeout is well within the time that the other ranks leave for a report.
const answerTimeout = time.Second

// exchangeAddresses is collective. Only rank 0, and the rank that would report in its place, ping the other hosts.
func (a *Accept) exchangeAddresses(r *rank) error {
	own, byHost := contact{Node: slurmNode()}, ranksByHost(r.job)
	if len(byHost) > 1 && hosts.LocalRank(r.job) == 0 {
		listener, addresses, err := netaddr.Listen()
		if err != nil {
			return err
		}
		own.Addresses = addresses
		go hangUp(listener)
	}
	contacts, err := fabric.AllReduce(r.job, own, func(all []contact) (first []contact) {
		for _, ranks := range byHost {
			first = append(first, all[ranks[0]])
		}
		return first
	})
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	others := map[string][]netip.AddrPort{}
	for i, c := range contacts {
		a.hosts[i].Node = c.Node
		if a.hosts[i].Name != a.own { // an address that this host has too, such as Docker's, leads nowhere
			others[a.hosts[i].Name] = slices.DeleteFunc(c.Addresses, func(theirs netip.AddrPort) bool {
				return slices.ContainsFunc(own.Addresses, func(ours netip.AddrPort) bool { return ours.Addr() == theirs.Addr() })
			})
		}
	}
	if len(byHost) > 1 && (r.job.Rank() == 0 || r.job.Rank() == byHost[1][0]) {
		go a.pinger.learn(others)
	}
	return nil
}

// hangUp keeps a stranger's connections from filling the kernel's queue, which would silence this host.
func hangUp(listener net.Listener) {
	for {
		switch conn, err := listener.Accept(); {
		case err == nil:
			_ = conn.Close()
		case errors.Is(err, net.ErrClosed):
			return
		default: // such as too many open files
			time.Sleep(answerTimeout / 10)
		}
	}
}

// knows reports whether a host answered at the start, which a firewall may prevent.
func (p *pinger) knows(host string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.answered[host] != nil
}

func (p *pinger) learn(addresses map[string][]netip.AddrPort) {
	const atOnce = 256
	var pings errgroup.Group
	pings.SetLimit(atOnce)
	p.mu.Lock()
	p.answered = map[string][]netip.AddrPort{}
	p.mu.Unlock()
	for host, all := range addresses {
		for _, address := range all {
			pings.Go(func() error {
				if ping(address, time.Now().Add(answerTimeout)) == nil {
					p.mu.Lock()
					defer p.mu.Unlock()
					p.answered[host] = append(p.answered[host], address)
				}
				return nil
			})
		}
	}
}

func ping(address netip.AddrPort, deadline time.Time) error {
	conn, err := (&net.Dialer{Deadline: deadline}).Dial("tcp", address.String())
	if err != nil {
		return err
	}
	return conn.Close()
}

// unreachable lists, by name, the hosts of which an address has stopped answering. A refusal is an answer: the rank has exited.
func (p *pinger) unreachable() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	names, deadline := slices.Sorted(maps.Keys(p.answered)), time.Now().Add(answerTimeout)
	isSilent := func(address netip.AddrPort) bool {
		err := ping(address, deadline)
		return err != nil && !errors.Is(err, syscall.ECONNREFUSED)
	}
	var pings sync.WaitGroup
	silent := make([]bool, len(names))
	for i, host := range names {
		pings.Go(func() { silent[i] = slices.ContainsFunc(p.answered[host], isSilent) })
	}
	pings.Wait()
	var lost []string
	for i, host := range names {
		if silent[i] {
			lost = append(lost, host)
		}
	}
	return lost
}
