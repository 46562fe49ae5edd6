package gpucoll

import (
	"errors"
	"fmt"

	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/gpu/cuda"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/dynlib"
)

type (
	status = int32
	// uniqueID is NCCL's 128 bytes as they are passed, by value.
	uniqueID struct{ A, B, C, D, E, F, G, H, I, J, K, L, M, N, O, P uint64 }
)

// libnccl is NCCL's host API. reduce.Type and reduce.Op have its numbers.
type libnccl struct {
	version string

	getVersion           func(code *int32) status
	errorString          func(status) string
	getUniqueID          func(id *[128]byte) status
	initRank             func(comm *uintptr, ranks int32, id uniqueID, rank int32) status
	destroy, abort       func(comm uintptr) status
	asyncError           func(comm uintptr, found *status) status
	groupStart, groupEnd func() status

	allReduce, reduceScatter func(from, to cuda.Address, count int, element, op int32, comm, stream uintptr) status
	allGather                func(from, to cuda.Address, count int, element int32, comm, stream uintptr) status
	broadcast                func(from, to cuda.Address, count int, element, root int32, comm, stream uintptr) status
	reduce                   func(from, to cuda.Address, count int, element, op, root int32, comm, stream uintptr) status
	send, receive            func(buffer cuda.Address, count int, element, peer int32, comm, stream uintptr) status
}

func loadLibnccl() (*libnccl, error) {
	var library dynlib.Library
	var err error
	if sys.Shielded(func() { library, err = dynlib.Open("libnccl.so.2") }); err != nil {
		return nil, fmt.Errorf("%w; add the folder of NCCL's library to LD_LIBRARY_PATH", err)
	}
	n := &libnccl{}
	err = errors.Join(
		dynlib.Bind(library, "ncclGetVersion", &n.getVersion),
		dynlib.Bind(library, "ncclGetErrorString", &n.errorString),
		dynlib.Bind(library, "ncclGetUniqueId", &n.getUniqueID),
		dynlib.Bind(library, "ncclCommInitRank", &n.initRank),
		dynlib.Bind(library, "ncclCommDestroy", &n.destroy),
		dynlib.Bind(library, "ncclCommAbort", &n.abort),
		dynlib.Bind(library, "ncclCommGetAsyncError", &n.asyncError),
		dynlib.Bind(library, "ncclGroupStart", &n.groupStart),
		dynlib.Bind(library, "ncclGroupEnd", &n.groupEnd),
		dynlib.Bind(library, "ncclAllReduce", &n.allReduce),
		dynlib.Bind(library, "ncclReduceScatter", &n.reduceScatter),
		dynlib.Bind(library, "ncclAllGather", &n.allGather),
		dynlib.Bind(library, "ncclBroadcast", &n.broadcast),
		dynlib.Bind(library, "ncclReduce", &n.reduce),
		dynlib.Bind(library, "ncclSend", &n.send),
		dynlib.Bind(library, "ncclRecv", &n.receive))
	var code int32
	if err == nil {
		err = n.check("ncclGetVersion", n.getVersion(&code))
	}
	const oldest = 21000 // the first with avg and bfloat16
	if err == nil && code < oldest {
		err = fmt.Errorf("NCCL has the version code %d, and %s or newer is needed", code, gpu.NCCLVersion(oldest))
	}
	n.version = gpu.NCCLVersion(code)
	return n, err
}

func (n *libnccl) check(call string, code status) error {
	if code == 0 {
		return nil
	}
	return fmt.Errorf("%s: %s (NCCL error %d; NCCL_DEBUG=WARN says more)", call, n.errorString(code), code)
}

// grouped ends the group whatever calls returns.
func (n *libnccl) grouped(calls func() error) error {
	if err := n.check("ncclGroupStart", n.groupStart()); err != nil {
		return err
	}
	return errors.Join(calls(), n.check("ncclGroupEnd", n.groupEnd()))
}
