package check

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/memdomain"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
)

// Setup is what is checked, and how hard. It is the same on every rank.
type Setup struct {
	Job    fabric.Job
	Domain fabric.Domain
	Engine gin.Engine
	Guard  bool
	NoGIN  error // why the litmus tests are skipped, if they are
	// OpenMemory opens a memory domain for one check, in that check's job.
	OpenMemory func(fabric.Job) (*memdomain.Domain, error)

	Seed    uint64
	Repeats int // at least once
	// Timeout ends a check that makes no progress. It must be well below the job's timeout, which is how
	// long the other ranks then wait for this one.
	Timeout time.Duration
}

// Check is one promise.
type Check struct {
	Name, Claim string
	run         func(*trial) error
}

// trial is one rank's part in a check, in which every rank sends to the next and hears from the one before.
type trial struct {
	Setup
	job                         *attempt
	rank, ranks, next, previous int
	random                      *rand.Rand // the same sequence on every rank

	// afterwards frees what a failed check has left, once no peer can be using it.
	afterwards func() error

	mu          sync.Mutex
	wrong       error
	rankOutcome rankOutcome
}

// rankOutcome is what a rank has to say of a check.
type rankOutcome struct {
	Failure, Skipped   string
	Stalled            bool // the failure may only follow from another rank's
	Abandoned          bool // it stopped because another rank had
	Overtaken, Chances int
}

// find notes wrong data. The check goes on, so that the other ranks are not left waiting.
func (t *trial) find(wrong error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.wrong = cmp.Or(t.wrong, wrong)
}

// Run is collective, and gives the same result on every rank. Its error is that of the job.
func (c Check) Run(s Setup) (results.Check, error) {
	began, rank, ranks := time.Now(), s.Job.Rank(), s.Job.Size()
	result := results.Check{Name: c.Name, Claim: c.Claim, Outcome: results.Pass}
	overtaken := 0
	for repeat := 0; repeat < max(s.Repeats, 1) && result.Outcome == results.Pass; repeat++ {
		t := &trial{Setup: s, job: &attempt{Job: s.Job, timeout: s.Timeout}, rank: rank, ranks: ranks, next: (rank + 1) % ranks,
			previous: (rank + ranks - 1) % ranks, random: rand.New(rand.NewPCG(s.Seed+uint64(repeat), 0))}
		outcomes, err := t.conclude(c.run(t))
		if err != nil {
			return result, err
		} else if t.afterwards != nil {
			_ = t.afterwards() // the check has failed already
		}
		for _, theirs := range outcomes {
			overtaken, result.Chances = overtaken+theirs.Overtaken, result.Chances+theirs.Chances
		}
		result.Outcome, result.Reason = verdict(s.Job, outcomes)
		if result.Outcome == results.Fail {
			result.Reason += fmt.Sprintf(" (seed %d)", s.Seed+uint64(repeat))
		}
	}
	result.Seconds = time.Since(began).Seconds()
	if result.Chances > 0 {
		result.Overtaken = &overtaken
	}
	return result, nil
}

func (t *trial) conclude(outcome error) ([]rankOutcome, error) {
	switch {
	case t.wrong != nil:
		t.rankOutcome.Failure = t.wrong.Error()
	case fabric.Only(outcome, func(cause error) bool { return errors.Is(cause, errAbandoned) || fabric.IsUnsupported(cause) }) &&
		errors.Is(outcome, errAbandoned):
		t.rankOutcome.Abandoned = true
	case fabric.IsUnsupported(outcome):
		t.rankOutcome.Skipped = outcome.Error()
	case outcome != nil:
		t.rankOutcome.Failure, t.rankOutcome.Stalled = outcome.Error(), errors.Is(outcome, gin.ErrTimeout) || errors.Is(outcome, memdomain.ErrNoAnswer)
	}
	own, _ := json.Marshal(t.rankOutcome) // text and numbers always marshal
	if err := t.job.end(); err != nil {
		return nil, err
	}
	parts, err := t.Job.AllGather(own)
	outcomes := make([]rankOutcome, len(parts))
	for rank, part := range parts {
		err = cmp.Or(err, json.Unmarshal(part, &outcomes[rank]))
	}
	return outcomes, err
}

func verdict(job fabric.Job, outcomes []rankOutcome) (results.Outcome, string) {
	for _, stalled := range []bool{false, true} {
		if rank := slices.IndexFunc(outcomes, func(t rankOutcome) bool { return t.Failure != "" && t.Stalled == stalled }); rank >= 0 {
			return results.Fail, fabric.Peer(job, rank, "") + ": " + outcomes[rank].Failure
		}
	}
	if rank := slices.IndexFunc(outcomes, func(t rankOutcome) bool { return t.Abandoned }); rank >= 0 {
		return results.Fail, fabric.Peer(job, rank, "") + ": could not finish, since another rank had ended the check"
	}
	if rank := slices.IndexFunc(outcomes, func(t rankOutcome) bool { return t.Skipped != "" }); rank > 0 {
		return results.Skip, fmt.Sprintf("on rank %d, %s", rank, outcomes[rank].Skipped)
	} else if rank == 0 {
		return results.Skip, outcomes[rank].Skipped
	}
	return results.Pass, ""
}
