package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
	"unsafe"

	"github.com/ginbench/ginbench/internal/cuda"
	"github.com/ginbench/ginbench/internal/dynlib"
	"github.com/ginbench/ginbench/internal/p2p"
	"github.com/ginbench/ginbench/internal/sys"
)

// ncclSession calls device/nccl_library.cu, whose functions return the reason for a failure.
type ncclSession struct {
	check   func(planBytes uint64, version *int32) string
	id      func(id *[128]byte) string
	join    func(id *[128]byte, rank, device int32, session *uintptr, backend *int32) string
	connect func(session uintptr, bytes uint64, contexts, depth, strict int32, window *cuda.Address) string
	launch  func(session uintptr, test, sharing, flags int32, p *plan, threads int32, stream uintptr) string
	end     func(session uintptr, abort int32)

	version string
	backend int32
	handle  uintptr
}

func failure(reason string) error {
	if reason == "" {
		return nil
	}
	return errors.New(reason)
}

func loadNCCL() (*ncclSession, error) {
	const name = "libginbench_nccl.so"
	program, _ := os.Executable()
	path := cmp.Or(os.Getenv("GINBENCH_NCCL_LIBRARY"), filepath.Join(filepath.Dir(program), name))
	var library dynlib.Library
	var err error
	if sys.Shielded(func() { library, err = dynlib.Open(path) }); err != nil {
		return nil, fmt.Errorf("%w; make builds %s where it finds nvcc, and NCCL 2.30.7 or newer under NCCL_HOME", err, name)
	}
	n := &ncclSession{}
	err = cmp.Or(dynlib.Bind(library, "ginbench_nccl_check", &n.check), dynlib.Bind(library, "ginbench_nccl_id", &n.id),
		dynlib.Bind(library, "ginbench_nccl_join", &n.join), dynlib.Bind(library, "ginbench_nccl_connect", &n.connect),
		dynlib.Bind(library, "ginbench_nccl_launch", &n.launch), dynlib.Bind(library, "ginbench_nccl_close", &n.end))
	var version int32
	if err == nil {
		err = failure(n.check(uint64(unsafe.Sizeof(plan{})), &version))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	n.version = fmt.Sprintf("%d.%d.%d", version/10000, version/100%100, version%100)
	return n, nil
}

// ProbeNCCL returns NCCL's version if the library for it loads and matches.
func ProbeNCCL() (string, error) {
	n, err := loadNCCL()
	if err != nil {
		return "", err
	}
	return n.version, nil
}

// ncclEntries is how many entries of NCCL's queues an iteration takes. A counted put takes two.
func ncclEntries(spec p2p.Spec) int {
	if spec.Op == p2p.PutCounter {
		return 2 * spec.Posts
	}
	return spec.Entries()
}

// checkNCCLDepth refuses what would hang or overrun NCCL's queue, which does not ring its doorbell
// when it is full.
func checkNCCLDepth(spec p2p.Spec, skipsCredits bool) error {
	const deepest = 1 << 15
	holds := spec.Aggregate || spec.Test == p2p.PingPong && spec.Op == p2p.Put
	switch depth := spec.Config.QueueDepth; {
	case depth > deepest:
		return fmt.Errorf("--gin_tx_depth %d is more than the %d that NCCL takes", depth, deepest)
	case (holds || skipsCredits) && depth < ncclEntries(spec):
		return fmt.Errorf("--gin_tx_depth %d is less than the %d entries that NCCL needs for one iteration", depth, ncclEntries(spec))
	}
	return nil
}

// errStuck leaves a thread inside a library, so that nothing more can be tried or freed.
var errStuck = errors.New("NCCL did not return")

// collectively puts a deadline on a call that waits for the other rank, since NCCL has none.
func (s *Session) collectively(call func() string) error {
	done := make(chan error, 1)
	go func() { done <- s.context.Do(func() error { return failure(call()) }) }()
	var deadline <-chan time.Time
	if s.job.Timeout() > 0 {
		deadline = time.After(s.job.Timeout())
	}
	select {
	case err := <-done:
		return err
	case <-deadline:
		return fmt.Errorf("%w within %v; NCCL_DEBUG=INFO shows where it is", errStuck, s.job.Timeout())
	}
}

func (s *Session) connectNCCL(device *cuda.Device) (err error) {
	n := s.nccl
	var id [128]byte
	if s.job.Rank() == 0 {
		err = s.context.Do(func() error { return failure(n.id(&id)) })
	}
	ids, err := share(s.job, id, err)
	if err != nil {
		return err
	}
	for _, step := range []func() string{
		func() string {
			return n.join(&ids[0], int32(s.job.Rank()), int32(device.Ordinal), &n.handle, &n.backend)
		},
		func() string {
			strict := bit(s.Spec.Test == p2p.PingPong && s.Spec.Op == p2p.Put) // whose last word must land last
			return n.connect(n.handle, uint64(s.windowBytes()), int32(s.lanes), int32(s.Spec.Config.QueueDepth), int32(strict), &s.base.Sides[0].Window)
		},
	} {
		if err = s.collectively(step); errors.Is(err, errStuck) {
			return err
		}
		if _, err = share(s.job, struct{}{}, err); err != nil {
			return err
		}
	}
	return nil
}

func (n *ncclSession) close(s *Session, abort bool) error {
	handle := n.handle
	if n.handle = 0; handle == 0 {
		return nil
	}
	return s.collectively(func() string {
		n.end(handle, int32(bit(abort)))
		return ""
	})
}

// effects says what each option does in each of NCCL's GIN back ends, from the source of 2.30.7.
// Of another back end nothing is claimed.
func (n *ncclSession) effects() (name string, effects map[string]bool) {
	switch n.backend {
	case 2: // a strong signal sets one bit of a descriptor
		return "proxy", map[string]bool{"signal": true, "credit": false, "queue_depth": false, "sharing": false, "aggregate": false}
	case 3:
		return "gdaki", map[string]bool{"signal": false, "credit": true, "queue_depth": true, "sharing": true, "aggregate": true}
	case 4:
		return "gpi", nil
	}
	return fmt.Sprintf("back end %d", n.backend), nil
}

// Libraries gives the versions to record.
func (s *Session) Libraries() map[string]string {
	if s.nccl == nil {
		return nil
	}
	return map[string]string{"nccl": s.nccl.version}
}
