package gpu

import (
	"cmp"
	_ "embed" // for the PTX
	"errors"
	"fmt"
	"time"
	"unsafe"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/cuda"
	"github.com/ginbench/ginbench/internal/fabric"
	"github.com/ginbench/ginbench/internal/gpu/rig"
	"github.com/ginbench/ginbench/internal/sys"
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
	nccl    *rig.GIN

	base     plan // the fields that no round changes
	played   int  // how many of base.Sides this rank launches
	control  *sys.Segment
	abort    *uint64
	outcomes []rig.Outcome // by block
	rings    []byte
	stamps   []uint64 // read back, by block

	// The harness's window comes later, and goes sooner, than the rest.
	proxied   *gin.Window // what the proxy's descriptors refer to
	ordinal   int
	boundMark int
	imported  int // the mark before the peer's memory was mapped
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
	clocks, err := rig.Share(job, s.clock, err)
	if err == nil {
		s.clock, err = clocks[0], s.checkMemory()
	}
	if err == nil {
		if s.Method == NCCL {
			err = s.connectNCCL()
		} else {
			err = s.allocateWindows()
		}
	}
	if err != nil && !errors.Is(err, rig.ErrStuck) {
		return nil, errors.Join(err, s.free())
	}
	return s, err
}

// errTooLarge ends the search for a method: which one runs should not depend on the sizes.
var errTooLarge = errors.New("lower -e/--maxbytes")

func (s *Session) checkMemory() (err error) {
	needed := 0
	for _, own := range s.base.Sides[:s.played] {
		needed += int(bit(s.Memory[own.Rank] == DeviceMemory)) * s.windowBytes()
	}
	if needed > 0 {
		err = s.context.CheckMemory(needed)
	}
	if err = rig.Agree(s.job, err); err != nil {
		return fmt.Errorf("%w; %w", err, errTooLarge)
	}
	return nil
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

func (s *Session) windowBytes() int { return s.LaneBytes * s.lanes }

func (s *Session) ringBytes() int {
	return int(unsafe.Sizeof(ring{})) + s.Spec.Config.QueueDepth*int(unsafe.Sizeof(descriptor{}))
}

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
	if s.clock, err = rig.Clock(device); err != nil {
		return err
	}
	s.ordinal = device.Ordinal
	if s.context, err = device.Open(); err != nil {
		return err
	}
	if s.Method != NCCL {
		if s.module, err = rig.Load(s.context, map[Method][]byte{Direct: directPTX, Proxy: proxyPTX}[s.Method]); err != nil {
			return err
		}
	}
	return s.allocateControl()
}

// allocateControl lays out, in pinned memory, the abort word, the rings and the outcomes.
func (s *Session) allocateControl() (err error) {
	const ringsAt, outcomeBytes = 128, int(unsafe.Sizeof(rig.Outcome{}))
	blocks, outcomesAt, stamps := s.played*s.lanes, ringsAt, s.samplesPerLane()+1
	if s.Method == Proxy {
		outcomesAt += s.lanes * s.ringBytes()
	}
	if s.control, err = sys.NewSegment(outcomesAt + blocks*outcomeBytes); err != nil {
		return err
	}
	memory := s.control.Bytes
	s.abort, s.rings, s.stamps = sys.Word(memory, 0), memory[ringsAt:outcomesAt], make([]uint64, blocks*stamps)
	s.outcomes = unsafe.Slice((*rig.Outcome)(unsafe.Pointer(&memory[outcomesAt])), blocks)
	pinned, err := s.context.Pin(memory)
	if err != nil {
		return err
	}
	onDevice, err := s.context.Allocate(8 * len(s.stamps))
	s.base = plan{Abort: pinned, TimeoutNs: uint64(s.timeout()), StampsPerLane: uint64(stamps), Lanes: uint64(s.lanes),
		LaneBytes: uint64(s.LaneBytes), Depth: uint64(s.Spec.Config.QueueDepth), Gate: bit(s.Path != GPUToHost)}
	for i := range s.played {
		s.base.Sides[i] = side{Rank: uint64(s.job.Rank() + i), Rings: pinned + ringsAt,
			Stamps: onDevice + cuda.Address(8*i*s.lanes*stamps), Outcomes: pinned + cuda.Address(outcomesAt+i*s.lanes*outcomeBytes)}
	}
	return err
}

func (s *Session) mapsPeer() bool { return s.Method == Direct && s.Path == GPUToGPU }

// place tells the sides where a rank's window is.
func (s *Session) place(rank int, window cuda.Address) {
	for i := range s.played {
		if own := &s.base.Sides[i]; own.Rank == uint64(rank) {
			own.Window = window
		} else {
			own.PeerWindow = window
		}
	}
}

// allocateWindows makes the windows that are in device memory, and maps the peer's.
func (s *Session) allocateWindows() (err error) {
	var exported cuda.IPCHandle
	for _, own := range s.base.Sides[:s.played] {
		if s.Memory[own.Rank] != DeviceMemory || err != nil {
			continue
		}
		var window cuda.Address
		window, err = s.context.Allocate(rig.WholeBlocks(s.windowBytes()))
		if s.place(int(own.Rank), window); err == nil && s.mapsPeer() {
			exported, err = s.context.Export(window)
		}
	}
	handles, err := rig.Share(s.job, exported, err)
	if s.context != nil {
		s.imported = s.context.Mark()
	}
	if err != nil {
		return err
	}
	if peer := 1 - s.job.Rank(); s.mapsPeer() && s.Memory[peer] == DeviceMemory {
		var window cuda.Address
		window, err = rig.Import(s.context, handles[peer])
		s.place(peer, window)
	}
	return rig.Agree(s.job, err)
}

// usesHostWindow says whether the harness's window holds payloads.
func (s *Session) usesHostWindow() bool { return s.Memory != [2]string{DeviceMemory, DeviceMemory} }

// Arrive pins the harness's window, as far as the kernels will touch it, and gives the proxy its own.
func (s *Session) Arrive(comm *gin.Comm, window *gin.Window) (err error) {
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

// Depart must come before the harness frees its window.
func (s *Session) Depart() error {
	if s.played == 0 {
		return nil
	}
	return s.context.Rewind(s.boundMark)
}

// Close is collective: memory may be freed only once the peer has unmapped it.
func (s *Session) Close() (err error) {
	if s.context != nil && s.Method != NCCL {
		err = s.context.Rewind(s.imported)
	}
	err = rig.Agree(s.job, err)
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
		err = errors.Join(err, s.context.Close())
	}
	if s.control != nil {
		err = errors.Join(err, s.control.Close())
	}
	return err
}
