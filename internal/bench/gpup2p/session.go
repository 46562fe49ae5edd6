package gpup2p

import (
	"cmp"
	_ "embed" // for the PTX
	"errors"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/gpu/cuda"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

var (
	//go:embed direct.ptx.gz
	directPTX []byte
	//go:embed proxy.ptx.gz
	proxyPTX []byte
)

// Session is one rank's hold on its GPU for a run.
type Session struct {
	Request
	job     fabric.Job
	lanes   int
	clock   sys.Clock
	context *cuda.Context // nil on a rank that launches nothing
	module  *cuda.Module
	nccl    *gpu.GIN

	base     plan // the fields that no round changes
	played   int  // how many of base.Sides this rank launches
	arena    *gpu.Arena
	control  *gpu.Control
	outcomes []gpu.Outcome // by block
	stamps   []uint64      // read back, by block

	// The harness's window comes later, and goes sooner, than the rest.
	proxied   *gin.Window // what the proxy's descriptors refer to
	ordinal   int
	boundMark int
}

func newSession(job fabric.Job, device *cuda.Device, request Request) (*Session, error) {
	s := &Session{Request: request, job: job, lanes: request.Spec.Config.Contexts, played: 1}
	if s.Path == OneGPU {
		s.played = 2
	}
	if s.Path != GPUToGPU && job.Rank() == 1 {
		s.played = 0
	}
	err := s.start(device)
	clocks, err := gpu.Share(job, s.clock, err)
	if err == nil {
		s.clock, err = clocks[0], s.allocateArena()
	}
	if err == nil && s.Method == NCCL {
		err = s.connectNCCL()
	} else if err == nil && s.mapsPeer() {
		err = s.mapPeer()
	}
	if err != nil && !errors.Is(err, gpu.ErrStuck) {
		return nil, errors.Join(err, s.free())
	}
	return s, err
}

// timeout is the kernels'. Where rank 1 only looks on, it is shorter than that rank's, so that the
// message comes from the kernel, which knows what it was waiting for.
func (s *Session) timeout() time.Duration {
	if s.Path == OneGPU {
		return s.job.Timeout() * 3 / 4
	}
	return s.job.Timeout()
}

func (s *Session) samplesPerLane() int { return max(1<<10, 1<<15/s.lanes) }

// start does all that needs no other rank.
func (s *Session) start(device *cuda.Device) (err error) {
	if s.played == 0 {
		return nil
	}
	if s.Method == NCCL {
		if s.nccl, err = loadNCCL(); err != nil {
			return err
		}
	}
	if s.clock, err = gpu.Clock(device); err != nil {
		return err
	}
	s.ordinal = device.Ordinal
	if s.context, err = device.Open(); err != nil {
		return err
	}
	if s.Method != NCCL {
		if s.module, err = gpu.Load(s.context, map[Method][]byte{Direct: directPTX, Proxy: proxyPTX}[s.Method]); err != nil {
			return err
		}
	}
	return s.allocateControl()
}

// usesHostWindow says whether the harness's window holds payloads.
func (s *Session) usesHostWindow() bool { return s.Memory != [2]string{DeviceMemory, DeviceMemory} }

// Attach pins the harness's window, as far as the kernels will touch it, and gives the proxy its own.
func (s *Session) Attach(comm *gin.Comm, window *gin.Window) (err error) {
	if s.played == 0 {
		return nil
	}
	s.proxied, s.boundMark = window, s.context.Mark()
	if s.Method == Proxy && !s.usesHostWindow() {
		return s.context.Do(func() error {
			s.proxied, err = comm.RegisterDevice(uintptr(s.base.Sides[0].Window), s.windowBytes(), s.ordinal)
			return err
		})
	}
	for rank, kind := range s.Memory {
		memory := window.Bytes()
		if rank != s.job.Rank() {
			memory = window.Mapped(rank)
		}
		if kind == HostMemory && (rank == s.job.Rank() || s.Method == Direct) {
			address, err := s.context.Pin(memory)
			if err != nil {
				return err
			}
			s.place(rank, address)
		}
	}
	return nil
}

// Detach must come before the harness frees its window.
func (s *Session) Detach() error {
	if s.played == 0 {
		return nil
	}
	return s.context.Rewind(s.boundMark)
}

// Close is collective.
func (s *Session) Close() error {
	err := s.arena.UnmapPeers(s.job)
	if s.nccl != nil && err == nil {
		err = s.nccl.Close(false)
	}
	return cmp.Or(err, s.free())
}

func (s *Session) free() (err error) {
	if s.nccl != nil {
		err = s.nccl.Close(true)
	}
	if s.context != nil {
		err = errors.Join(err, s.arena.Close(), s.control.Close(), s.context.Close())
	}
	return err
}
