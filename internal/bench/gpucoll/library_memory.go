package gpucoll

import (
	"fmt"

	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/gpu/cuda"
)

// Registration is how NCCL is told of the buffers. The numbers are those of nccl-tests' -R.
type Registration int

// The registrations.
const (
	Unregistered Registration = iota
	LocalRegistration
	SymmetricRegistration
)

// Name is for the record.
func (r Registration) Name() string { return []string{"", "local", "symmetric"}[r] }

// canRegister says why this NCCL cannot, if it cannot.
func (n *libnccl) canRegister(r Registration) error {
	if needed := []int32{0, withMemAlloc, withWindows}[r]; n.code < needed {
		return fmt.Errorf("-R/--local_register %d needs NCCL %s, and this is %s", r, gpu.NCCLVersion(needed), n.version)
	}
	return nil
}

// allocateWindow takes the buffers from NCCL, as nccl-tests does, and registers them if asked. It is collective.
func (l *library) allocateWindow(bytes int) error {
	n, window := l.nccl, &l.windows[l.job.Rank()]
	if err := gpu.Together(l.job, l.Context, func() error { return n.check("ncclMemAlloc", n.memAlloc(window, bytes)) }); err != nil {
		return err
	}
	return gpu.Together(l.job, l.Context, func() error {
		const collectiveSymmetric = 1
		switch l.request.Registration {
		case LocalRegistration:
			return n.check("ncclCommRegister", n.register(l.comm, *window, bytes, &l.registration))
		case SymmetricRegistration:
			return n.check("ncclCommWindowRegister", n.registerWindow(l.comm, *window, bytes, &l.registration, collectiveSymmetric))
		}
		return nil
	})
}

func (l *library) deregister() error {
	switch n := l.nccl; {
	case l.registration == 0: // as NCCL leaves it where registering would not help
		return nil
	case l.request.Registration == LocalRegistration:
		return n.check("ncclCommDeregister", n.deregister(l.comm, l.registration))
	default:
		return n.check("ncclCommWindowDeregister", n.deregisterWindow(l.comm, l.registration))
	}
}

func (l *library) freeWindow() error {
	if window := l.windows[l.job.Rank()]; l.nccl.memAlloc != nil && window != cuda.Address(0) {
		return l.nccl.check("ncclMemFree", l.nccl.memFree(window))
	}
	return nil
}
