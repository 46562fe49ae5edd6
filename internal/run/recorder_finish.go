package run

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/ginbench/ginbench/internal/launch"
	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/verdict"
	"github.com/ginbench/ginbench/internal/sys/failure"
	"github.com/ginbench/ginbench/results"
)

// conclude saves the record, prints what went wrong, and returns the status to exit with. err is of the work,
// and leaving is the job's error after that.
func (r *recorder) conclude(err, leaving error) int {
	if isUsage(err) {
		r.discard()
		return Complain(r.Stderr, err)
	}
	status := ExitOK
	if errors.Is(err, errSuspect) {
		status, err = ExitFinding, nil
	}
	err = r.locate(cmp.Or(err, leaving))
	if r.brief { // whose screen ends with the verdict
		r.mu.Lock()
		r.clearProgress()
		r.mu.Unlock()
		status = cmp.Or(Complain(r.Stderr, err), status)
	}
	unsaved := r.finish(err)
	if r.brief || unsaved != nil && errors.Is(err, launch.ErrReportedByPeer) { // which knows nothing of this second failure
		err = nil
	}
	status = cmp.Or(Complain(r.Stderr, errors.Join(err, unsaved)), status)
	if unsaved != nil {
		return status
	}
	return verdictStatus(&r.record, status)
}

// locate adds to an error what was being measured.
func (r *recorder) locate(err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil || r.subject == "" {
		return err
	}
	return fmt.Errorf("%s: %w", r.subject, err)
}

// finish completes the record with the run's outcome and writes it wherever it was asked for.
func (r *recorder) finish(outcome error) (err error) {
	// Without rank 0, an earlier run's -J file would pass for this one's, and the store would not say what happened.
	if !r.leader && outcome != nil && !errors.Is(outcome, launch.ErrReportedByPeer) {
		return r.finishForLeader(outcome)
	}
	if !r.leader {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.clearProgress()
	record := &r.record
	r.finished, record.Finished, record.Status, record.Error, record.Failure = true, time.Now().UTC(), results.OK, "", nil
	if outcome != nil {
		described := failure.Of(outcome)
		record.Status, record.Error, record.Failure = results.Failed, redact(outcome.Error()), &described
	}
	if odd := series.Digest(record, "").OddSizes(); odd != "" {
		r.warnOf(oddSizes, odd)
	}
	r.noteCounters()
	record.SlowestGroup = verdict.SlowestGroup(record)
	if errors.Is(outcome, launch.ErrInterrupted) {
		record.Status = results.Interrupted
	}
	r.noteRails()
	if r.judge != nil {
		err = r.judge.judge(record)
	}
	err = errors.Join(err, r.saveFinal(record))
	if r.printer != nil {
		return errors.Join(err, r.printer.End(record))
	}
	return errors.Join(err, r.Format.Print(r.Stdout, record))
}

// finishForLeader finishes the record on a rank that has lost rank 0, from what that has saved if it can be read.
func (r *recorder) finishForLeader(outcome error) error {
	o, started := r.Options, r.snapshot().Started
	var saved *results.Record
	if r.judge != nil {
		var speaks bool
		if saved, speaks = r.judge.relieve(o.File, started, failure.Of(outcome)); !speaks {
			return nil
		}
	}
	if r.started.Load() { // so rank 0 has begun to print, and has left its own -J file
		if !r.brief { // accept prints nothing before its verdict
			o.Format = format.Table
		}
		if saved == nil {
			o.File = ""
		}
	}
	if saved != nil && !series.IsCheckpoint(saved) { // rank 0 has finished the record too
		o.File, o.Store = "", ""
	}
	substitute := newRecorder(o, r.record.Launcher, true)
	substitute.substitute, substitute.record.Started = true, started
	if saved != nil {
		substitute.record, substitute.record.Lease = *saved, nil
	}
	_ = substitute.open() // the folder may exist only on rank 0's host
	err := substitute.finish(outcome)
	r.record.Acceptance = substitute.record.Acceptance
	return err
}
