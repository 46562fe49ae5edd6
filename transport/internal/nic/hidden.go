package nic

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/ginbench/ginbench/internal/sys"
)

// ErrHidden says that a library may have found no NIC only for want of locked memory.
var ErrHidden = errors.New("the limit on locked memory (ulimit -l) is too low to look for an RDMA NIC")

// To list a verbs device the libraries make a small queue on it, and pass over one where that fails.
const leastToList = 1 << 20

// ExplainAbsence takes the error of a library that was loaded and found no NIC.
func ExplainAbsence(absent error) error {
	limit, _, limited := sys.LockedMemory()
	if devices, _ := filepath.Glob("/dev/infiniband/uverbs*"); len(devices) == 0 || !limited || limit >= leastToList {
		return absent
	}
	return fmt.Errorf("%w: it is %d bytes, and %d bytes are needed for that alone; raise it, best to unlimited, or name transport tcp (%w)",
		ErrHidden, limit, leastToList, absent)
}
