package gpu

import (
	"fmt"
	"slices"
	"time"
)

// progress is how far a rank is with some work.
type progress struct {
	Finished bool
	Failure  string
}

func (p progress) isBusy() bool    { return !p.Finished }
func (p progress) hasFailed() bool { return p.Failure != "" }

// outwait waits for work that may take longer than the job's timeout, and has all ranks agree on how it went. They keep
// exchanging their progress, so a lost one is noticed at once. watch sees that, and can give up.
func (s *Session) outwait(done <-chan error, watch func([]progress) error) error {
	period := 250 * time.Millisecond
	if timeout := s.Job.Timeout(); timeout > 0 {
		period = min(period, timeout/4)
	}
	var own progress
	var failure error
	for {
		if own.isBusy() {
			select {
			case failure = <-done:
				if own.Finished = true; failure != nil {
					own.Failure = failure.Error()
				}
			case <-time.After(period):
			}
		}
		all, err := Share(s.Job, own, nil)
		if err == nil && !slices.ContainsFunc(all, progress.isBusy) {
			return Agree(s.Job, failure)
		} else if err == nil {
			err = watch(all)
		}
		if err != nil {
			return abandoned{err}
		}
	}
}

// abandoned is the reason why some work was left running. It counts as ErrStuck.
type abandoned struct{ error }

func (a abandoned) Unwrap() []error { return []error{a.error, ErrStuck} }

// startLimit is generous, since NCCL has been seen to take 55 s on one node.
const startLimit = 10 * time.Minute

// starting makes a call that is part of NCCL's start-up, on every rank. It is collective.
func (s *Session) starting(call func() error) error {
	done, began := make(chan error, 1), time.Now()
	go func() { done <- s.Do(call) }()
	w := startWatch{timeout: s.Job.Timeout(), host: s.Job.Host, tell: s.Progress}
	return s.outwait(done, func(all []progress) error { return w.look(all, time.Since(began)) })
}

// startWatch tells of a slow start, at doubling intervals, and gives up on it.
type startWatch struct {
	timeout time.Duration // the job's
	host    func(rank int) string
	tell    func(line string)

	told, failedAt time.Duration
}

func (w *startWatch) look(all []progress, waited time.Duration) error {
	const firstWord, grace = 5 * time.Second, 5 * time.Second
	limit, busy := max(startLimit, w.timeout), slices.IndexFunc(all, progress.isBusy)
	who := fmt.Sprintf("on rank %d (host %s)", busy, w.host(busy))
	if others := len(slices.DeleteFunc(slices.Clone(all), func(p progress) bool { return p.Finished })) - 1; others > 0 {
		who += fmt.Sprintf(" and %d more", others)
	}
	// NCCL would have the others wait for a rank that has failed. They get a moment, since most failures are of all.
	if failed := slices.IndexFunc(all, progress.hasFailed); failed < 0 {
		w.failedAt = waited
	} else if waited > w.failedAt+grace {
		return fmt.Errorf("NCCL did not start on rank %d (host %s): %s", failed, w.host(failed), all[failed].Failure)
	}
	if w.timeout > 0 && waited > limit {
		return fmt.Errorf("NCCL has not started within %v %s; NCCL_DEBUG=INFO shows where it is", limit, who)
	}
	if next := max(firstWord, 2*w.told); waited >= next {
		w.told = next
		w.tell(fmt.Sprintf("after %v NCCL is still starting %s, which does not count against -T", next, who))
	}
	return nil
}
