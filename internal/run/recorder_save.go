package run

import (
	"errors"
	"time"

	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/results/lease"
	"github.com/ginbench/ginbench/internal/results/store"
	"github.com/ginbench/ginbench/results"
)

// A launch may be killed outright, so rank 0 saves its record as it goes, to the -J file and the store alike.
// It does so after each row, for as long as that has taken no more than a second and a fiftieth of the run.
// It also renews its lease: between rounds after one period, and from a timer after two, in case there are no rounds.
// The lease lasts for three.
const (
	savingAllowance, savingShare = time.Second, 50
	minPeriod, maxPeriod         = 15 * time.Second, lease.MaxTerm / 3
)

// saving is the state of that.
type saving struct {
	file  *format.File
	store *store.Store
	lease *lease.Holder // nil if there is nowhere to save to

	spent, lastCost time.Duration
	renewal         time.Time
	timer           *time.Timer
}

func (r *recorder) open() (err error) {
	if !r.leader {
		return nil
	}
	var folder string
	if r.File != "" {
		if r.file, err = format.OpenFile(r.File); err != nil {
			return Usagef("-J/--output_file: %w", err)
		}
		folder = r.file.Folder()
	}
	if r.Store != "" {
		if r.store, err = store.Open(r.Store); err != nil {
			return Usagef("--store: %w", err)
		}
		folder = r.Store
	}
	if folder != "" {
		r.lease = lease.Take(folder, r.record.Started)
	}
	return nil
}

// renew saves the record, whatever that costs.
func (r *recorder) renew() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.save()
}

// checkpoint saves the record if there is time for that.
func (r *recorder) checkpoint() {
	if r.spent <= savingAllowance+time.Since(r.record.Started)/savingShare {
		r.save()
	}
}

// save only warns of a failure. The rows are worth more than the file, and the last write may yet succeed.
func (r *recorder) save() {
	if r.lease == nil || r.finished {
		return
	}
	began, record := time.Now(), r.record
	period := min(max(savingShare*r.lastCost, minPeriod), maxPeriod)
	record.Lease = r.lease.For(3 * period)
	var err error
	if r.store != nil {
		err = r.store.Checkpoint(&record)
	}
	if r.file != nil {
		err = errors.Join(err, r.file.Checkpoint(&record))
	}
	if err != nil {
		r.warn("the record could not be brought up to date on disk; is the disk full?")
	}
	r.lastCost, r.renewal = time.Since(began), began.Add(period)
	r.spent += r.lastCost
	if r.timer != nil {
		r.timer.Stop()
	}
	r.timer = time.AfterFunc(time.Until(r.renewal)+period, r.renew)
}

// discard takes back the checkpoints of a launch that has ended in a usage error.
func (r *recorder) discard() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.finished = true
	if r.file != nil {
		_ = r.file.Restore() // the usage error is what to report
	}
	if r.store != nil {
		r.store.Discard(r.record.Started)
	}
}

// saveFinal replaces the checkpoints.
func (r *recorder) saveFinal(record *results.Record) (err error) {
	if r.file != nil {
		err = r.file.Write(record)
	}
	if r.store != nil && r.substitute {
		err = errors.Join(err, r.store.FinishFor(record))
	} else if r.store != nil {
		err = errors.Join(err, r.store.Finish(record))
	}
	if r.lease != nil {
		r.lease.Release()
	}
	return err
}
