package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"unsafe"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/dynlib"
	"github.com/ginbench/ginbench/internal/sys/symbols"
)

type (
	status = int32
	// uniqueID is NCCL's 128 bytes as they are passed, by value.
	uniqueID struct{ A, B, C, D, E, F, G, H, I, J, K, L, M, N, O, P uint64 }
)

// commConfig is ncclConfig_t as of 2.30.0. Other versions go by its first fields to take the part that they know.
type commConfig struct {
	size                                       uint64
	magic, version                             uint32
	blocking, cgaClusterSize, minCTAs, maxCTAs int32
	_                                          uintptr // netName
	splitShare, trafficClass                   int32
	_                                          uintptr // commName
	collnetEnable, ctaPolicy, shrinkShare      int32
	nvlsCTAs, nChannelsPerNetPeer              int32
	nvlinkCentricSched, graphUsageMode         int32
	numRmaCtx, maxP2pPeers                     int32
}

// newCommConfig has the settings of nccl-tests, which change how NCCL places its blocks and, between hosts, how
// many channels a peer gets.
func newCommConfig(o CommOptions) *commConfig {
	const magic, version, unset = 0xcafebeef, 23000, math.MinInt32
	c := &commConfig{magic: magic, version: version, blocking: unset, cgaClusterSize: unset, minCTAs: unset, maxCTAs: unset,
		splitShare: unset, trafficClass: unset, collnetEnable: unset, ctaPolicy: cmp.Or(int32(o.CTAPolicy), unset), shrinkShare: unset, nvlsCTAs: unset,
		nChannelsPerNetPeer: unset, nvlinkCentricSched: 1, graphUsageMode: unset, numRmaCtx: unset, maxP2pPeers: cmp.Or(int32(o.MaxPeers), unset)}
	c.size = uint64(unsafe.Offsetof(c.maxP2pPeers) + unsafe.Sizeof(c.maxP2pPeers)) // the padding is a later version's field
	return c
}

// libnccl is NCCL's host API. reduce.Type and reduce.Op have its numbers.
type libnccl struct {
	version string
	code    int32

	getVersion  func(code *int32) status                                         `c:"ncclGetVersion"`
	errorString func(status) string                                              `c:"ncclGetErrorString"`
	getUniqueID func(id *[128]byte) status                                       `c:"ncclGetUniqueId"`
	initRank    func(comm *uintptr, ranks int32, id uniqueID, rank int32) status `c:"ncclCommInitRank"`
	destroy     func(comm uintptr) status                                        `c:"ncclCommDestroy"`
	abort       func(comm uintptr) status                                        `c:"ncclCommAbort"`
	asyncError  func(comm uintptr, found *status) status                         `c:"ncclCommGetAsyncError"`
	groupStart  func() status                                                    `c:"ncclGroupStart"`
	groupEnd    func() status                                                    `c:"ncclGroupEnd"`

	allReduce     func(from, to Address, count int, element, op int32, comm, stream uintptr) status       `c:"ncclAllReduce"`
	reduceScatter func(from, to Address, count int, element, op int32, comm, stream uintptr) status       `c:"ncclReduceScatter"`
	allGather     func(from, to Address, count int, element int32, comm, stream uintptr) status           `c:"ncclAllGather"`
	broadcast     func(from, to Address, count int, element, root int32, comm, stream uintptr) status     `c:"ncclBroadcast"`
	reduce        func(from, to Address, count int, element, op, root int32, comm, stream uintptr) status `c:"ncclReduce"`
	send          func(buffer Address, count int, element, peer int32, comm, stream uintptr) status       `c:"ncclSend"`
	receive       func(buffer Address, count int, element, peer int32, comm, stream uintptr) status       `c:"ncclRecv"`

	// These may be called only from the version that brought them.
	preMulSum struct {
		createPreMulSum func(op *int32, scalar *[8]byte, element, residence int32, comm uintptr) status `c:"ncclRedOpCreatePreMulSum"`
		destroyOp       func(op int32, comm uintptr) status                                             `c:"ncclRedOpDestroy"`
	}
	memory struct {
		memAlloc   func(address *Address, bytes int) status                              `c:"ncclMemAlloc"`
		memFree    func(Address) status                                                  `c:"ncclMemFree"`
		register   func(comm uintptr, buffer Address, bytes int, handle *uintptr) status `c:"ncclCommRegister"`
		deregister func(comm, handle uintptr) status                                     `c:"ncclCommDeregister"`
	}
	windows struct {
		registerWindow   func(comm uintptr, buffer Address, bytes int, handle *uintptr, flags int32) status `c:"ncclCommWindowRegister"`
		deregisterWindow func(comm, handle uintptr) status                                                  `c:"ncclCommWindowDeregister"`
	}
	since228 struct {
		initRankConfig func(comm *uintptr, ranks int32, id uniqueID, rank int32, config *commConfig) status `c:"ncclCommInitRankConfig"`
		allToAll       func(from, to Address, count int, element int32, comm, stream uintptr) status        `c:"ncclAlltoAll"`
		gather         func(from, to Address, count int, element, root int32, comm, stream uintptr) status  `c:"ncclGather"`
		scatter        func(from, to Address, count int, element, root int32, comm, stream uintptr) status  `c:"ncclScatter"`
	}
}

// The first versions with each feature.
const (
	withPreMulSum = 21100
	withMemAlloc  = 21900
	withFloat8    = 22400
	withWindows   = 22700
	withAllToAll  = 22800 // and with the first of the settings that nccl-tests makes
)

func loadLibnccl() (*libnccl, error) {
	library, err := openWithNCCL("libnccl.so.2")
	if err != nil {
		return nil, fmt.Errorf("%w; add the folder of NCCL's library to LD_LIBRARY_PATH", err)
	}
	n := &libnccl{}
	if err := symbols.Bind(library, n); err != nil {
		return nil, err
	}
	if err := n.check("ncclGetVersion", n.getVersion(&n.code)); err != nil {
		return nil, err
	}
	const oldest = 21000 // the first with avg and bfloat16
	if n.code < oldest {
		return nil, fmt.Errorf("NCCL has the version code %d, and %s or newer is needed", n.code, ncclVersion(oldest))
	}
	n.version = ncclVersion(n.code)
	for since, missing := range map[int32]error{withPreMulSum: symbols.Bind(library, &n.preMulSum), withMemAlloc: symbols.Bind(library, &n.memory),
		withWindows: symbols.Bind(library, &n.windows), withAllToAll: symbols.Bind(library, &n.since228)} {
		if n.code >= since {
			err = errors.Join(err, missing)
		}
	}
	return n, err
}

// openWithNCCL loads libnccl, or a library that is linked to it. NCCL logs to C's standard output,
// which Go never flushes and which carries the results, so that stream becomes standard error first.
// NCCL_DEBUG_FILE=/dev/stderr would truncate a file, and miss the line with the version.
func openWithNCCL(name string) (library dynlib.Library, err error) {
	if err := dynlib.SendStdoutToStderr(); err != nil {
		return library, err
	}
	sys.Shielded(func() { library, err = dynlib.Open(name) })
	return library, err
}

// ncclVersion spells a version code of NCCL 2.9 or newer.
func ncclVersion(code int32) string {
	return fmt.Sprintf("%d.%d.%d", code/10000, code/100%100, code%100)
}

// shareID gives every rank the ID of a new communicator, which rank 0 makes.
func (s *Session) shareID(create func(*[128]byte) error) (id [128]byte, err error) {
	var own [128]byte
	err = s.starting(func() error {
		if s.Job.Rank() > 0 {
			return nil
		}
		return create(&own)
	})
	if err != nil {
		return id, err
	}
	ids, err := Share(s.Job, own, nil)
	if err != nil {
		return id, err
	}
	return ids[0], nil
}

func (n *libnccl) check(call string, code status) error {
	if code == 0 {
		return nil
	}
	return fmt.Errorf("%s: %s (NCCL error %d; NCCL_DEBUG=WARN says more)", call, n.errorString(code), code)
}
