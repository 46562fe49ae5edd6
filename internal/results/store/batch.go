package store

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/ginbench/ginbench/results"
)

// writersAtOnce is more than the CPUs, since a writer mostly waits for its file to be synced.
const writersAtOnce = 16

// Batch adds many records at once. Of several copies of a launch, the first is kept.
type Batch struct {
	store   *Store
	names   map[string]bool
	writers *errgroup.Group
	failed  context.Context
}

// NewBatch starts a batch, which must be ended with Wait.
func (s *Store) NewBatch() *Batch {
	writers, failed := errgroup.WithContext(context.Background())
	writers.SetLimit(writersAtOnce)
	return &Batch{s, map[string]bool{}, writers, failed}
}

// Add is Store.Add in the background. It calls done, on any goroutine, unless the record cannot be
// written. Its error is that of an earlier record.
func (b *Batch) Add(record *results.Record, done func(added bool)) error {
	if b.failed.Err() != nil {
		return context.Cause(b.failed)
	}
	name := nameOf(record)
	if b.names[name] {
		done(false)
		return nil
	}
	b.names[name] = true
	b.writers.Go(func() error {
		added, err := b.store.addAs(name, record)
		if err == nil {
			done(added)
		}
		return err
	})
	return nil
}

// Wait returns when every record is on disk, or with the first error.
func (b *Batch) Wait() error { return b.writers.Wait() }
