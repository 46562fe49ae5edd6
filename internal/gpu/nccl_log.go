package gpu

import (
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/dynlib"
)

// OpenWithNCCL loads libnccl, or a library that is linked to it. NCCL logs to C's standard output,
// which Go never flushes and which carries the results, so that stream becomes standard error first.
// NCCL_DEBUG_FILE=/dev/stderr would truncate a file, and miss the line with the version.
func OpenWithNCCL(name string) (library dynlib.Library, err error) {
	if err := dynlib.SendStdoutToStderr(); err != nil {
		return library, err
	}
	sys.Shielded(func() { library, err = dynlib.Open(name) })
	return library, err
}
