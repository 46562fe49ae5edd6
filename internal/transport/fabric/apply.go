package fabric

import (
	"sync/atomic"

	"github.com/ginbench/ginbench/internal/sys"
)

// Apply carries out an operation on memory that this process can reach. local is used only by Put
// and Get.
func (op *Op) Apply(remote, local []byte) {
	if op.Order != Unordered && op.Kind != Add { // an atomic add is a fence already
		sys.StoreFence()
	}
	switch op.Kind {
	case Put:
		sys.Copy(remote[op.Offset:][:op.Bytes], local[op.LocalOffset:][:op.Bytes])
	case PutValue:
		sys.StoreValue(remote[op.Offset:][:op.Bytes], op.Value)
	case Get:
		sys.Copy(local[op.LocalOffset:][:op.Bytes], remote[op.Offset:][:op.Bytes])
	case Add:
		atomic.AddUint64(sys.Word(remote, op.Offset), op.Value)
	}
}

// UsesLocalWindow reports whether LocalWindow and LocalOffset mean anything.
func (op *Op) UsesLocalWindow() bool { return op.Kind == Put || op.Kind == Get }
