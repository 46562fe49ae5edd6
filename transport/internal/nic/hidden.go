package nic

import (
	"fmt"
	"path/filepath"

	"github.com/ginbench/ginbench/internal/sys"
)

// To list a verbs device the libraries make a small queue on it, and pass over one where that fails.
const minToList = 1 << 20

// ExplainAbsence takes the error of a library that was loaded and found no NIC.
func ExplainAbsence(absent error) error {
	limit, _, limited := sys.LockedMemory()
	if devices, _ := filepath.Glob("/dev/infiniband/uverbs*"); len(devices) == 0 || !limited || limit >= minToList {
		return absent
	}
	return fmt.Errorf("the limit on locked memory (ulimit -l) is %d bytes, and %d bytes are needed to look for an RDMA NIC; raise it, best to unlimited (%w)",
		limit, minToList, absent)
}
