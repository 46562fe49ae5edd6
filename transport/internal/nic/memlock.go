//go:build cgo

package nic

import (
	"errors"
	"fmt"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// lockedMemoryError returns nil unless the limit on locked memory explains a failure. registering is the size
// of the memory that was refused, or 0 if the library failed to get buffers of its own.
func (d *domain) lockedMemoryError(err error, registering int) error {
	var failure *Failure
	buffers := d.Rules().LockedBytes
	if buffers == 0 || !errors.As(err, &failure) || !failure.OutOfMemory {
		return nil
	}
	limit, locked, limited := sys.LockedMemory()
	more, what := int64(registering), fmt.Sprintf("%d bytes to register", registering)
	if registering == 0 {
		more, what = buffers, fmt.Sprintf("about %d bytes of the library's buffers for each context", buffers)
	}
	if !limited || locked+more <= limit {
		return nil
	}
	return fmt.Errorf("the limit on locked memory (ulimit -l) is %d bytes on host %s, but %d bytes are needed: %d locked already, and %s; "+
		"raise it, best to unlimited (%s)", limit, d.job.Host(d.job.Rank()), locked+more, locked, what, failure.Text)
}

// refusal is the error of registering so many bytes. Those of a GPU do not count against the limit.
func (d *domain) refusal(bytes, ordinal int, err error) error {
	if limited := d.lockedMemoryError(err, bytes); limited != nil && ordinal == fabric.OnHost {
		return fmt.Errorf("%s: %w", d.name, limited)
	}
	return fmt.Errorf("%s: register %d bytes: %w", d.name, bytes, err)
}
