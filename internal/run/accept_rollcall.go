package run

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/ginbench/ginbench/internal/bench/hosts"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/internal/transport/netaddr"
)

// rollCall lets a rank that has lost touch find out whether it is the one that is cut off. The first rank of each
// host listens on a port, and reads nothing: the kernel's handshake is the answer, even from a stopped process.
type rollCall struct {
	mu       sync.Mutex
	answered map[string][]netip.AddrPort // by host: the addresses that did at the start
}

// contact is how to reach a host, and Slurm's name for it.
type contact struct {
	Node      string           `json:",omitempty"`
	Addresses []netip.AddrPort `json:",omitempty"`
}

// answerTimeout is well within the time that the other ranks leave for a report.
const answerTimeout = time.Second

// exchangeAddresses is collective. Only rank 0, and the rank that reports in its place, call the roll.
func (a *Accept) exchangeAddresses(r *rank) error {
	call, own, byHost := &rollCall{answered: map[string][]netip.AddrPort{}}, contact{}, ranksByHost(r.job)
	addresses, err := netaddr.Local()
	if own.Node = slurmNode(); err == nil && len(byHost) > 1 && hosts.LocalRank(r.job) == 0 {
		listener, err := net.Listen("tcp", ":0")
		if err != nil {
			return err
		}
		go hangUp(listener)
		for _, address := range addresses {
			if ip := address.Prefix.Addr(); !ip.IsLoopback() {
				own.Addresses = append(own.Addresses, netip.AddrPortFrom(ip, listener.Addr().(*net.TCPAddr).AddrPort().Port()))
			}
		}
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
	a.rollCall = call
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
		go call.learn(others)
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
func (c *rollCall) knows(host string) bool {
	if c == nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.answered[host] != nil
}

func (c *rollCall) learn(addresses map[string][]netip.AddrPort) {
	const atOnce = 256
	turns := make(chan struct{}, atOnce)
	for host, all := range addresses {
		for _, address := range all {
			turns <- struct{}{}
			go func() {
				defer func() { <-turns }()
				ctx, cancel := context.WithTimeout(context.Background(), answerTimeout)
				defer cancel()
				if knock(ctx, address) == nil {
					c.mu.Lock()
					defer c.mu.Unlock()
					c.answered[host] = append(c.answered[host], address)
				}
			}()
		}
	}
}

func knock(ctx context.Context, address netip.AddrPort) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address.String())
	if err != nil {
		return err
	}
	return conn.Close()
}

// unreachable lists the hosts of which an address has stopped answering. One whose rank has exited answers by refusing.
func (c *rollCall) unreachable() (hosts []string) {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), answerTimeout)
	defer cancel()
	silent := make(chan string, len(c.answered))
	for host, addresses := range c.answered {
		go func() {
			if !slices.ContainsFunc(addresses, func(address netip.AddrPort) bool {
				err := knock(ctx, address)
				return err != nil && !errors.Is(err, syscall.ECONNREFUSED)
			}) {
				host = ""
			}
			silent <- host
		}()
	}
	for range c.answered {
		if host := <-silent; host != "" {
			hosts = append(hosts, host)
		}
	}
	return hosts
}
