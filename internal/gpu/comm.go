package gpu

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ginbench/ginbench/internal/gpu/cuda"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/ncclconf"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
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

// CommOptions are what OpenComm needs to know.
type CommOptions struct {
	Registration Registration
	CTAPolicy    int // as in ncclConfig_t; 0 leaves it to NCCL
	MaxPeers     int // that a rank sends to and receives from; 0 for all
	// Abort ends the job, from another goroutine, when a call of NCCL does not return.
	Abort func(cause error) error
}

// check refuses what this NCCL would not follow.
func (o CommOptions) check(n *libnccl) error {
	if needed := []int32{0, withMemAlloc, withWindows}[o.Registration]; n.code < needed {
		return fmt.Errorf("-R/--local_register %d needs NCCL %s, and this is %s", o.Registration, ncclVersion(needed), n.version)
	}
	if o.CTAPolicy == 0 {
		return nil
	}
	if n.code < withAllToAll {
		return fmt.Errorf("-x/--cta_policy needs NCCL %s, and this is %s", ncclVersion(withAllToAll), n.version)
	}
	setting, _ := ncclconf.Read(ncclconf.Files()...).Lookup("NCCL_CTA_POLICY")
	agreeing := []string{"", strconv.Itoa(o.CTAPolicy), []string{1: "EFFICIENCY", 2: "ZERO"}[o.CTAPolicy]}
	if !slices.Contains(agreeing, strings.ToUpper(setting.Value)) {
		return fmt.Errorf("%s would override -x/--cta_policy %d; leave one of them out", setting, o.CTAPolicy)
	}
	return nil
}

// Comm is a communicator for NCCL's own collectives. Its session closes it.
type Comm struct {
	*Session
	NoFloat8 error // why NCCL cannot take the 8-bit floats on some rank, or nil

	options      CommOptions
	nccl         *libnccl
	handle       uintptr
	registration uintptr // NCCL's handle, or 0
	spare        Address // the element of a barrier
	events       []cuda.Event
	freeBytes    struct{ beforeStart, beforeBuffers, beforeCalls, beforeBarrier, afterBarrier int }

	abandonment sync.Once
	cause       error
}

// OpenComm is collective.
func (s *Session) OpenComm(options CommOptions) (*Comm, error) {
	var n *libnccl
	err := s.starting(func() (err error) {
		if n, err = loadLibnccl(); err != nil {
			return err
		}
		return options.check(n)
	})
	if err != nil {
		return nil, err
	}
	c := &Comm{Session: s, options: options, nccl: n}
	if c.NoFloat8, err = fabric.AbsentAnywhere(s.Job, c.lacksFloat8()); err != nil {
		return nil, err
	}
	bytes, err := s.shareID(func(id *[128]byte) error { return n.check("ncclGetUniqueId", n.getUniqueID(id)) })
	if err != nil {
		return nil, err
	}
	var id [1]uniqueID
	copy(Bytes(id[:]), bytes[:])
	if err := c.noteFree(&c.freeBytes.beforeStart); err != nil {
		return nil, err
	}
	s.comm = c
	return c, s.starting(func() error {
		ranks, rank := int32(s.Job.Size()), int32(s.Job.Rank())
		if n.code < withAllToAll {
			return n.check("ncclCommInitRank", n.initRank(&c.handle, ranks, id[0], rank))
		}
		return n.check("ncclCommInitRankConfig", n.since228.initRankConfig(&c.handle, ranks, id[0], rank, newCommConfig(options)))
	})
}

func (c *Comm) lacksFloat8() error {
	const hopper = 9
	major, err := c.Device.driver.ComputeMajor()
	if err == nil && (major < hopper || c.nccl.code < withFloat8) {
		return fmt.Errorf("that needs NCCL %s and compute capability %d, not %s and %d", ncclVersion(withFloat8), hopper, c.nccl.version, major)
	}
	return err
}

// Reserve allocates a part, this rank's window, and the events for Record. It is collective.
func (c *Comm) Reserve(part Part, windowBytes int) error {
	parts, ncclBytes := []Part{{Name: "the barrier's element", Bytes: 4, Address: &c.spare}, part}, 0
	if c.nccl.code >= withMemAlloc {
		ncclBytes = WholeBlocks(windowBytes)
	} else {
		parts = append(parts, c.WindowPart(c.Job.Rank(), windowBytes))
	}
	err := c.noteFree(&c.freeBytes.beforeBuffers)
	if err == nil {
		err = c.AllocateArena(parts, 0, ncclBytes)
	}
	if err == nil && ncclBytes > 0 {
		err = c.takeWindow(ncclBytes)
	}
	if err == nil {
		err = c.noteFree(&c.freeBytes.beforeCalls)
	}
	if err != nil {
		return err
	}
	c.events = make([]cuda.Event, MaxEventSamples+1)
	for i := 0; i < len(c.events) && err == nil; i++ {
		c.events[i], err = c.context.NewEvent()
	}
	return Agree(c.Job, err)
}

// noteFree is collective.
func (c *Comm) noteFree(bytes *int) (err error) {
	*bytes, err = c.FreeMemory()
	return Agree(c.Job, err)
}

// MemoryUse is what NCCL's own collectives have taken so far, or nil in a session without those.
func (s *Session) MemoryUse() (*results.GPUMemoryUse, error) {
	if s.comm == nil {
		return nil, nil
	}
	now, err := s.FreeMemory()
	free := s.comm.freeBytes
	now += free.beforeBarrier - free.afterBarrier // the barrier is ours, not the collective's
	return &results.GPUMemoryUse{StartBytes: int64(free.beforeStart - free.beforeBuffers),
		BufferBytes: int64(free.beforeBuffers - free.beforeCalls), CallBytes: int64(free.beforeCalls - now)}, err
}

// takeWindow has NCCL allocate the buffers, as nccl-tests does, and registers them if asked.
func (c *Comm) takeWindow(bytes int) error {
	n, window := c.nccl, &c.Windows[c.Job.Rank()]
	if err := c.starting(func() error { return n.check("ncclMemAlloc", n.memory.memAlloc(window, bytes)) }); err != nil {
		return err
	}
	return c.starting(func() error {
		const collectiveSymmetric = 1
		switch c.options.Registration {
		case LocalRegistration:
			return n.check("ncclCommRegister", n.memory.register(c.handle, *window, bytes, &c.registration))
		case SymmetricRegistration:
			return n.check("ncclCommWindowRegister", n.windows.registerWindow(c.handle, *window, bytes, &c.registration, collectiveSymmetric))
		}
		return nil
	})
}

// Connect makes the first calls and the first barrier, in which NCCL connects its ranks, as a part of its start-up.
// It is collective.
func (c *Comm) Connect(calls func() error) error {
	return InTurn(
		func() error { return c.starting(calls) }, c.Wait, func() error { return c.noteFree(&c.freeBytes.beforeBarrier) },
		func() error { return c.starting(c.Barrier) }, c.Wait, func() error { return c.noteFree(&c.freeBytes.afterBarrier) })
}

// Enqueue makes calls of NCCL, which block while it connects or the stream is full. They stay on the
// measuring thread, so it is a timer that gives up on them.
func (c *Comm) Enqueue(calls func() error) error {
	if timeout := c.Job.Timeout(); timeout > 0 {
		defer time.AfterFunc(timeout, func() { _ = c.options.Abort(c.abandon(stuck(timeout))) }).Stop()
	}
	if err := c.Do(calls); err != nil {
		return c.abandon(err)
	}
	return nil
}

// Wait returns when all that was enqueued is complete.
func (c *Comm) Wait() error {
	err := c.await(c.Job.Timeout(), func() error {
		var found status
		err := c.nccl.check("ncclCommGetAsyncError", c.nccl.asyncError(c.handle, &found))
		return errors.Join(err, c.nccl.check("NCCL failed in the background", found), c.Job.Err())
	}, sys.Yield)
	if errors.Is(err, errOverdue) {
		err = fmt.Errorf("in NCCL: %w", err)
	}
	if err != nil {
		return c.abandon(err)
	}
	return nil
}

// abandon ends NCCL's kernels, and returns the first cause that was given.
func (c *Comm) abandon(cause error) error {
	c.abandonment.Do(func() {
		const grace = 2 * time.Second // ncclCommAbort can hang too
		c.cause = errors.Join(cause, c.within(grace, func() error { return c.nccl.check("ncclCommAbort", c.nccl.abort(c.handle)) }))
	})
	return c.cause
}

func (c *Comm) close() error {
	return c.together(func() (err error) {
		n := c.nccl
		switch {
		case c.registration == 0: // as NCCL leaves it where registering would not help
		case c.options.Registration == LocalRegistration:
			err = n.check("ncclCommDeregister", n.memory.deregister(c.handle, c.registration))
		default:
			err = n.check("ncclCommWindowDeregister", n.windows.deregisterWindow(c.handle, c.registration))
		}
		if err == nil {
			err = n.check("ncclCommDestroy", n.destroy(c.handle))
		}
		if window := c.Windows[c.Job.Rank()]; err == nil && n.code >= withMemAlloc && window != 0 {
			err = n.check("ncclMemFree", n.memory.memFree(window))
		}
		return err
	})
}
