package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"unsafe"

	"github.com/ginbench/ginbench/internal/sys/symbols"
)

// GIN calls device/nccl_library.cu, whose functions return the reason for a failure.
type GIN struct {
	check      func(argumentBytes uint64, version *int32) string                                                `c:"ginbench_nccl_check"`
	id         func(id *[128]byte) string                                                                       `c:"ginbench_nccl_id"`
	join       func(id *[128]byte, rank, ranks, device int32, session *uintptr) string                          `c:"ginbench_nccl_join"`
	connect    func(session uintptr, resources *Resources, connection *Connection) string                       `c:"ginbench_nccl_connect"`
	load       func(session uintptr, key *KernelKey, maxThreads *int32) string                                  `c:"ginbench_nccl_load"`
	launch     func(session uintptr, key *KernelKey, plan unsafe.Pointer, threads int32, stream uintptr) string `c:"ginbench_nccl_launch"`
	collective func(session uintptr, round unsafe.Pointer, threads int32, stream uintptr) string                `c:"ginbench_nccl_collective"`
	moe        func(session uintptr, launch unsafe.Pointer, threads int32, stream uintptr) string               `c:"ginbench_nccl_moe"`
	offer      func(session uintptr, offer *Offer) string                                                       `c:"ginbench_nccl_offer"`
	peerWindow func(session uintptr, peer int32, window *Address) string                                        `c:"ginbench_nccl_peer_window"`
	asyncError func(session uintptr) string                                                                     `c:"ginbench_nccl_error"`
	end        func(session uintptr, abort int32)                                                               `c:"ginbench_nccl_close"`

	session *Session
	version string // NCCL's
	handle  uintptr
	offered Offer
	given   Connection
}

// These mirror device/plan.h, which says what the fields mean.
type (
	// KernelKey names a specialisation of the point-to-point kernels.
	KernelKey struct{ Test, Op, Sharing, Flags uint64 }
	// Resources is what kernels need of NCCL.
	Resources struct {
		WindowBytes, Contexts, Signals, Depth, SpareContexts int
		TimeoutNs, OwnOnHost, PeersOnHost, MapsPeers         uint64
		Connections                                          int
	}
	// Connection is what NCCL gave.
	Connection struct {
		Window                            Address
		Backend, StrongSignals, CountMask uint64
	}
)

func errorOf(reason string) error {
	if reason == "" {
		return nil
	}
	return errors.New(reason)
}

// ProbeGIN returns NCCL's version if the library loads and matches.
func ProbeGIN(argumentBytes uintptr) (string, error) {
	n, err := loadGIN(argumentBytes)
	if err != nil {
		return "", err
	}
	return n.version, nil
}

func loadGIN(argumentBytes uintptr) (*GIN, error) {
	const name = "libginbench_nccl.so"
	program, _ := os.Executable()
	path := cmp.Or(os.Getenv("GINBENCH_NCCL_LIBRARY"), filepath.Join(filepath.Dir(program), name))
	library, err := openWithNCCL(path)
	if err != nil {
		return nil, fmt.Errorf("%w; make builds %s where it finds nvcc, and NCCL 2.30.7 or newer under NCCL_HOME", err, name)
	}
	n := &GIN{}
	if err := symbols.Bind(library, n); err != nil {
		return nil, fmt.Errorf("%w; run make again", err)
	}
	var version int32
	if err := errorOf(n.check(uint64(argumentBytes), &version)); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	n.version = ncclVersion(version)
	return n, nil
}

// CheckDepth refuses a queue that NCCL would.
func CheckDepth(depth int) error {
	const deepest = 1 << 15
	if depth > deepest {
		return fmt.Errorf("--gin_tx_depth %d is more than the %d that NCCL takes", depth, deepest)
	}
	return nil
}

func (n *GIN) call(function func() string) error {
	return n.session.Do(func() error { return errorOf(function()) })
}

// Connect makes this rank's window, and finds those of its team. It is collective.
func (n *GIN) Connect(r Resources) error {
	s := n.session
	r.TimeoutNs, r.MapsPeers = uint64(s.Job.Timeout()), Bit(s.TeamSize() > 1)
	if s.UsesGIN() {
		r.Connections = n.offered.Connections
	}
	err := s.starting(func() error { return errorOf(n.connect(n.handle, &r, &n.given)) })
	if err != nil && s.UsesGIN() {
		return s.withCause(err)
	} else if err != nil {
		return err
	}
	s.Windows[s.Job.Rank()] = n.given.Window
	for _, peer := range s.Teammates() {
		if err == nil {
			err = n.call(func() string { return n.peerWindow(n.handle, int32(peer), &s.Windows[peer]) })
		}
	}
	return Agree(s.Job, err)
}

// CheckStrongSignals fails if the back end that Connect got has none.
func (n *GIN) CheckStrongSignals() error {
	if name, _ := n.effects(); n.session.UsesGIN() && n.given.StrongSignals == 0 {
		return fmt.Errorf("NCCL's %s back end has no strong signals here", name)
	}
	return nil
}

// CheckCount fails if the back end's signals and counters cannot count so far.
func (n *GIN) CheckCount(count int) error {
	if name, _ := n.effects(); uint64(count) > n.given.CountMask {
		return fmt.Errorf("a signal or counter would reach %d in one round, but NCCL's %s back end counts only to %d; lower -n", count, name, n.given.CountMask)
	}
	return nil
}

// These are COLLECTIVE_KEY and MOE_KEY of device/nccl_table.h. Any other key is of a point-to-point kernel.
var (
	CollectiveKernel = KernelKey{Test: 1<<64 - 1, Sharing: 2}
	MoEKernel        = KernelKey{Test: 1<<64 - 2, Sharing: 2}
)

// Load loads a kernel for the back end that Connect got.
func (n *GIN) Load(key KernelKey) (Kernel, error) {
	named, launch := &key, n.moe
	if key == CollectiveKernel {
		named, launch = nil, n.collective
	} else if key != MoEKernel {
		launch = func(session uintptr, plan unsafe.Pointer, threads int32, stream uintptr) string {
			return n.launch(session, &key, plan, threads, stream)
		}
	}
	var maxThreads int32
	err := n.call(func() string { return n.load(n.handle, named, &maxThreads) })
	return Kernel{int(maxThreads), func(_, threads int, argument unsafe.Pointer) error {
		return n.call(func() string { return launch(n.handle, argument, int32(threads), n.session.context.Stream()) })
	}}, err
}

// backgroundError tells of a failure in the network, which a kernel would only see as silence.
func (n *GIN) backgroundError() error {
	if n == nil {
		return nil
	}
	if err := n.call(func() string { return n.asyncError(n.handle) }); err != nil {
		return fmt.Errorf("NCCL's GIN failed in the background: %w", err)
	}
	return nil
}

// close is collective unless it aborts.
func (n *GIN) close(abort bool) error {
	if n == nil || n.handle == 0 {
		return nil
	}
	handle, aborts := n.handle, int32(Bit(abort))
	n.handle = 0
	return n.session.within(n.session.Job.Timeout(), func() error {
		n.end(handle, aborts)
		return nil
	})
}

// describe names the back end, and corrects which options took effect.
func (n *GIN) describe(tookEffect map[string]bool) (provider string) {
	provider, known := n.effects()
	for option := range tookEffect {
		if effect, ok := known[option]; ok {
			tookEffect[option] = effect
		} else {
			delete(tookEffect, option)
		}
	}
	return provider
}

// effects says what each option does in each of NCCL's GIN back ends, from the source of 2.30.7.
// Of the others it is known only that their kernels are built for one sharing mode.
func (n *GIN) effects() (name string, effects map[string]bool) {
	switch n.given.Backend {
	case 2: // a strong signal sets one bit of a descriptor
		return "proxy", map[string]bool{"signal": true, "credit": false, "queue_depth": false, "sharing": false, "aggregate": false}
	case 3:
		return "gdaki", map[string]bool{"signal": false, "credit": true, "queue_depth": true, "sharing": true, "aggregate": true}
	case 4:
		return "gpi", map[string]bool{"sharing": false}
	case 5:
		return "efa_gda", map[string]bool{"sharing": false}
	}
	return fmt.Sprintf("type %d", n.given.Backend), nil
}
