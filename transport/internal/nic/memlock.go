//go:build cgo

package nic

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// lockedMemoryError returns nil unless the limit on locked memory explains a failure. registering is the size
// of the memory that was refused, or 0 if the library failed to get buffers of its own.
func (d *domain) lockedMemoryError(err error, registering int) error {
	return lockedMemoryError(d.job, err, registering, d.Rules().LockedBytes)
}

// ExplainOpening names the limit on locked memory, if that is why a driver that pins so many bytes did not open.
func ExplainOpening(job fabric.Job, err error, buffers int64) error {
	return cmp.Or(lockedMemoryError(job, err, 0, buffers), err)
}

func lockedMemoryError(job fabric.Job, err error, registering int, buffers int64) error {
	var failure *Failure
	if buffers == 0 || !errors.As(err, &failure) || !failure.OutOfMemory {
		return nil
	}
	limit, locked, limited := sys.LockedMemory()
	registering = max(registering, failure.Pinning)
	more, what := int64(registering), fmt.Sprintf("%d bytes to register", registering)
	if registering == 0 {
		more, what = buffers, fmt.Sprintf("about %d bytes of the library's buffers for each context", buffers)
	}
	if !limited || locked+more <= limit {
		return nil
	}
	return fmt.Errorf("the limit on locked memory (ulimit -l) is %d bytes on host %s, but %d bytes are needed: %d locked already, and %s; "+
		"raise it, best to unlimited (%s)", limit, job.Host(job.Rank()), locked+more, locked, what, failure.Text)
}

// refusal is the error of registering so many bytes. Those of a GPU do not count against the limit.
func (d *domain) refusal(bytes, ordinal int, err error) error {
	if limited := d.lockedMemoryError(err, bytes); limited != nil && ordinal == fabric.OnHost {
		return fmt.Errorf("%s: %w", d.name, limited)
	}
	return fmt.Errorf("%s: register %d bytes: %w", d.name, bytes, err)
}
