package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"unsafe"

	"github.com/ginbench/ginbench/internal/gpu/cuda"
	"github.com/ginbench/ginbench/internal/sys/dynlib"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// GIN calls device/nccl_library.cu, whose functions return the reason for a failure.
type GIN struct {
	check      func(argumentBytes uint64, version *int32) string
	id         func(id *[128]byte) string
	join       func(id *[128]byte, rank, ranks, device int32, session *uintptr) string
	connect    func(session uintptr, resources *Resources, connection *Connection) string
	load       func(session uintptr, key *KernelKey, mostThreads *int32) string
	launch     func(session uintptr, key *KernelKey, plan unsafe.Pointer, threads int32, stream uintptr) string
	collective func(session uintptr, round unsafe.Pointer, threads int32, stream uintptr) string
	moe        func(session uintptr, launch unsafe.Pointer, threads int32, stream uintptr) string
	lsaTeam    func(session uintptr, firstRank *int32) string
	peerWindow func(session uintptr, peer int32, window *cuda.Address) string
	asyncError func(session uintptr) string
	end        func(session uintptr, abort int32)

	Version string // NCCL's
	job     fabric.Job
	context *cuda.Context
	ordinal int
	handle  uintptr
	given   Connection
}

// These mirror device/plan.h, which says what the fields mean.
type (
	// KernelKey names a specialisation of the point-to-point kernels.
	KernelKey struct{ Test, Op, Sharing, Flags uint64 }
	// Resources is what kernels need of NCCL.
	Resources struct {
		WindowBytes, Contexts, Signals, Depth     int
		Strict, OwnOnHost, PeersOnHost, MapsPeers uint64
	}
	// Connection is what NCCL gave.
	Connection struct {
		Window                            cuda.Address
		Backend, StrongSignals, CountMask uint64
	}
)

func errorOf(reason string) error {
	if reason == "" {
		return nil
	}
	return errors.New(reason)
}

// LoadGIN loads the library, which must know a kernel whose argument has so many bytes. It is collective.
func (s *Session) LoadGIN(argumentBytes uintptr) (err error) {
	if s.GIN, err = loadGIN(argumentBytes); err == nil {
		s.GIN.job, s.GIN.context, s.GIN.ordinal = s.Job, s.Context, s.Device.Ordinal
	}
	return Agree(s.Job, err)
}

// ProbeGIN returns NCCL's version if the library loads and matches.
func ProbeGIN(argumentBytes uintptr) (string, error) {
	n, err := loadGIN(argumentBytes)
	if err != nil {
		return "", err
	}
	return n.Version, nil
}

func loadGIN(argumentBytes uintptr) (*GIN, error) {
	const name = "libginbench_nccl.so"
	program, _ := os.Executable()
	path := cmp.Or(os.Getenv("GINBENCH_NCCL_LIBRARY"), filepath.Join(filepath.Dir(program), name))
	library, err := OpenWithNCCL(path)
	if err != nil {
		return nil, fmt.Errorf("%w; make builds %s where it finds nvcc, and NCCL 2.30.7 or newer under NCCL_HOME", err, name)
	}
	n := &GIN{}
	err = cmp.Or(dynlib.Bind(library, "ginbench_nccl_check", &n.check), dynlib.Bind(library, "ginbench_nccl_id", &n.id),
		dynlib.Bind(library, "ginbench_nccl_join", &n.join), dynlib.Bind(library, "ginbench_nccl_connect", &n.connect),
		dynlib.Bind(library, "ginbench_nccl_launch", &n.launch), dynlib.Bind(library, "ginbench_nccl_collective", &n.collective),
		dynlib.Bind(library, "ginbench_nccl_load", &n.load), dynlib.Bind(library, "ginbench_nccl_error", &n.asyncError),
		dynlib.Bind(library, "ginbench_nccl_lsa_team", &n.lsaTeam), dynlib.Bind(library, "ginbench_nccl_peer_window", &n.peerWindow),
		dynlib.Bind(library, "ginbench_nccl_moe", &n.moe), dynlib.Bind(library, "ginbench_nccl_close", &n.end))
	if err != nil {
		return nil, fmt.Errorf("%w; run make again", err)
	}
	var version int32
	if err := errorOf(n.check(uint64(argumentBytes), &version)); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	n.Version = NCCLVersion(version)
	return n, nil
}

// NCCLVersion spells a version code of NCCL 2.9 or newer.
func NCCLVersion(code int32) string {
	return fmt.Sprintf("%d.%d.%d", code/10000, code/100%100, code%100)
}

// CheckDepth refuses a queue that NCCL would.
func CheckDepth(depth int) error {
	const deepest = 1 << 15
	if depth > deepest {
		return fmt.Errorf("--gin_tx_depth %d is more than the %d that NCCL takes", depth, deepest)
	}
	return nil
}

// ShareID gives every rank the ID of a new communicator, which rank 0 makes.
func ShareID(job fabric.Job, context *cuda.Context, create func(*[128]byte) error) (id [128]byte, err error) {
	if job.Rank() == 0 {
		err = context.Do(func() error { return create(&id) })
	}
	ids, err := Share(job, id, err)
	if err != nil {
		return id, err
	}
	return ids[0], nil
}

// Join makes the communicator. It is collective.
func (n *GIN) Join() error {
	job, context := n.job, n.context
	id, err := ShareID(job, context, func(id *[128]byte) error { return errorOf(n.id(id)) })
	if err != nil {
		return err
	}
	return Together(job, context, func() error {
		return errorOf(n.join(&id, int32(job.Rank()), int32(job.Size()), int32(n.ordinal), &n.handle))
	})
}

// Connect returns the window. It is collective.
func (n *GIN) Connect(r Resources) (cuda.Address, error) {
	if err := Together(n.job, n.context, func() error { return errorOf(n.connect(n.handle, &r, &n.given)) }); err != nil {
		return 0, err
	}
	return n.given.Window, nil
}

// CheckStrongSignals fails if the back end that Connect got has none.
func (n *GIN) CheckStrongSignals() error {
	if name, _ := n.effects(); n.given.StrongSignals == 0 {
		return fmt.Errorf("NCCL's %s back end has no strong signals here", name)
	}
	return nil
}

// CheckCount fails if the back end's signals and counters cannot count so far.
func (n *GIN) CheckCount(count int) error {
	if name, _ := n.effects(); uint64(count) > n.given.CountMask {
		return fmt.Errorf("a round would count to %d, and NCCL's %s back end counts only to %d; lower -n", count, name, n.given.CountMask)
	}
	return nil
}

// Load loads a kernel for the back end that Connect got. A nil key names that of the collectives.
func (n *GIN) Load(key *KernelKey) (cuda.Function, error) {
	var threads int32
	err := n.context.Do(func() error { return errorOf(n.load(n.handle, key, &threads)) })
	return cuda.Function{MostThreads: int(threads)}, err
}

// Launch starts a point-to-point kernel.
func (n *GIN) Launch(key KernelKey, plan unsafe.Pointer, threads int) error {
	return n.context.Do(func() error { return errorOf(n.launch(n.handle, &key, plan, int32(threads), n.context.Stream())) })
}

// backgroundError tells of a failure in the network, which a kernel would only see as silence.
func (n *GIN) backgroundError() error {
	if n == nil {
		return nil
	}
	if err := n.context.Do(func() error { return errorOf(n.asyncError(n.handle)) }); err != nil {
		return fmt.Errorf("NCCL's GIN failed in the background: %w", err)
	}
	return nil
}

// LaunchCollective starts the kernel of the collectives.
func (n *GIN) LaunchCollective(round unsafe.Pointer, threads int) error {
	return n.context.Do(func() error { return errorOf(n.collective(n.handle, round, int32(threads), n.context.Stream())) })
}

// Close is collective unless it aborts.
func (n *GIN) Close(abort bool) error {
	handle, aborts := n.handle, int32(0)
	if n.handle = 0; handle == 0 {
		return nil
	}
	if abort {
		aborts = 1
	}
	return Within(n.job.Timeout(), n.context, func() error {
		n.end(handle, aborts)
		return nil
	})
}

// Describe names the back end, and corrects which options took effect.
func (n *GIN) Describe(tookEffect map[string]bool) (provider string) {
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
