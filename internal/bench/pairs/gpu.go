package pairs

import (
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/hosts"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// GPU is a rank's device, on which the puts' payloads lie. The signals stay in host memory.
type GPU struct {
	*gpu.Session // whose windows are laid out as the host's is
	// Copies has the GPUs of one host copy to each other, over NVLink or PCIe, and not use the transport.
	Copies bool
	// Required makes it an error if some pairs would have to use host memory.
	Required bool
}

// useGPU follows the first Open, and is collective. It returns why some pairs are left with host memory.
func (p *Probe) useGPU(g *GPU, members []int) (caveats []error, err error) {
	if err := g.AllocateWindow(2 * p.stride()); err != nil {
		return nil, err
	}
	p.gpu = g
	memberHosts := map[string]bool{}
	for _, rank := range members {
		memberHosts[p.Job.Host(rank)] = true
	}
	if g.Copies && len(memberHosts) < len(members) {
		local := hosts.LocalRanks(p.Job)
		if absent := g.MapWindowsOf(func(rank int) bool { return slices.Contains(local, rank) }); absent != nil {
			caveats = append(caveats, fmt.Errorf("within hosts: %w", absent))
		}
	}
	if len(memberHosts) > 1 || !g.Copies {
		if absent := p.registerGPU(); absent != nil {
			caveats = append(caveats, fmt.Errorf("on %s: %w", p.Domain.Traits().Name, absent))
		}
	}
	if err = p.Job.Err(); err == nil && g.Required && caveats != nil {
		err = fmt.Errorf("--mem_type device, %w", caveats[0])
	}
	return caveats, err
}

// registerGPU succeeds on all ranks or on none.
func (p *Probe) registerGPU() (err error) {
	p.device, err = p.gpu.Register(p.comm, p.gpu.Windows[p.Job.Rank()], 2*p.stride())
	return err
}

// withDeviceNetwork lets a job that has shared memory within its hosts register GPU memory with the network
// between them. No put to such a window goes to a neighbour.
func withDeviceNetwork(domain fabric.Domain) fabric.Domain {
	if mixed, isMixed := domain.(interface{ Network() fabric.Network }); isMixed {
		if network, able := mixed.Network().(fabric.DeviceNetwork); able {
			return struct {
				fabric.Domain
				fabric.DeviceNetwork
			}{domain, network}
		}
	}
	return domain
}

// path is how payloads reach one peer.
type path struct {
	put   func() error
	drain func() error // waits for the puts that a strong signal would not follow
	onGPU bool
}

func (p *Probe) pathTo(peer int) path {
	window, g := p.window, p.gpu
	if g != nil && g.Windows[peer] != 0 {
		to, from := g.Windows[peer]+gpu.Address(p.stride()), g.Windows[p.Job.Rank()]
		return path{put: func() error { return g.Copy(to, from, p.Bytes) }, drain: func() error { return g.Drain(p.Timeout) }, onGPU: true}
	}
	if p.device != nil && p.window.Mapped(peer) == nil {
		window = p.device
	}
	op := &gin.Op{Peer: peer, Local: window.At(0), Remote: window.At(p.stride()), Bytes: p.Bytes}
	return path{func() error { return p.context.Put(op) }, func() error { return nil }, window != p.window}
}
