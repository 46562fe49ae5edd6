package check_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/bench/check"
	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
)

// onFake runs checks one after another in one job, as the command does.
func onFake(t *testing.T, fake *transporttest.Fake, ranks int, timeout time.Duration, checks ...check.Check) (all []results.Check) {
	err := transporttest.RunRanks(ranks, time.Minute, func(job *transporttest.Job) error {
		domain, _ := fake.Open(job)
		for _, c := range checks {
			result, err := c.Run(check.Setup{Job: job, Domain: domain, Seed: fake.Seed, Timeout: timeout})
			if err != nil {
				return err
			} else if job.Rank() == 0 {
				all = append(all, result)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestTheFakePassesAndIsSeenToReorder(t *testing.T) {
	for seed, ranks := range []int{1, 2, 3, 5} {
		for _, result := range onFake(t, &transporttest.Fake{Seed: uint64(seed)}, ranks, 20*time.Second, check.Litmus...) {
			unclaimed := result.Name == "gin/claimed_order" || result.Name == "gin/passive"
			if (result.Outcome == results.Skip) != unclaimed || result.Outcome == results.Fail ||
				result.Name == "gin/overtaking" && (*result.Overtaken == 0 || *result.Overtaken > result.Chances) {
				t.Errorf("%d ranks: %+v", ranks, result)
			}
		}
	}
}

var caughtBy = map[transporttest.Flaw][]string{
	transporttest.IgnoresAfterAll:      {"puts", "strong_signal", "ordered_put", "overtaking"},
	transporttest.IgnoresAfterPrevious: {"weak_signal"},
	transporttest.CompletesPutsEarly:   {"source_free"},
	transporttest.CompletesGetsEarly:   {"gets", "flood"},
	transporttest.LosesAdds:            {"adds", "threads"},
	transporttest.RepeatsAdds:          {"adds"},
	transporttest.WritesPastTheEnd:     {"puts"},
	transporttest.WidensValues:         {"values"},
	transporttest.ClaimsOrder:          {"claimed_order"},
	transporttest.ClaimsPassive:        {"passive"},
	transporttest.SaturatesAdds:        {"wrap"},
	transporttest.StrandsBatches:       {"batches"},
	transporttest.ForgetsWindows:       {"windows"},
}

func TestEveryLitmusTestHasAFlawThatFailsIt(t *testing.T) {
	needs.Time(t)
	for _, c := range check.Litmus {
		tried := false
		for flaw, names := range caughtBy {
			if !slices.Contains(names, c.Name[len("gin/"):]) {
				continue
			}
			// Whether a reordering shows also depends on the scheduler, so a flaw gets a few chances to.
			caught := false
			for seed := uint64(1); seed <= 5 && !caught; seed++ {
				caught = onFake(t, &transporttest.Fake{Seed: seed, Flaw: flaw}, 3, 500*time.Millisecond, c)[0].Outcome == results.Fail
			}
			tried = true
			if !caught {
				t.Errorf("a transport that %s passes %s", flaw, c.Name)
			}
		}
		if !tried {
			t.Errorf("nothing shows that %s can fail", c.Name)
		}
	}
}

func TestTheSuiteGoesOnAfterAStall(t *testing.T) {
	needs.Time(t)
	named := func(name string) check.Check {
		return check.Litmus[slices.IndexFunc(check.Litmus, func(c check.Check) bool { return c.Name == name })]
	}
	all := onFake(t, &transporttest.Fake{Flaw: transporttest.ClaimsPassive}, 3, time.Second, named("gin/passive"), named("gin/values"))
	if all[0].Outcome != results.Fail || all[1].Outcome != results.Pass {
		t.Errorf("%+v", all)
	}
}

// failsToClose has endpoints that work until they are closed.
type failsToClose struct {
	fabric.Domain
	failure error
}

type unclosable struct {
	fabric.Endpoint
	failure error
}

func (d failsToClose) Endpoint(depth int) (fabric.Endpoint, error) {
	endpoint, err := d.Domain.Endpoint(depth)
	return unclosable{endpoint, d.failure}, err
}

func (e unclosable) Close() error { return errors.Join(e.Endpoint.Close(), e.failure) }

func TestAFailureWhileClosingIsNeverASkip(t *testing.T) {
	for _, failure := range []error{errors.New("stuck"), fmt.Errorf("stuck: %w", syscall.EOPNOTSUPP)} {
		fake := &transporttest.Fake{}
		err := transporttest.RunRanks(2, time.Minute, func(job *transporttest.Job) error {
			domain, _ := fake.Open(job)
			for _, c := range check.Litmus {
				if c.Name != "gin/claimed_order" && c.Name != "gin/values" { // one that skips, and one that passes
					continue
				}
				result, err := c.Run(check.Setup{Job: job, Domain: failsToClose{domain, failure}, Timeout: 20 * time.Second})
				if err != nil || result.Outcome != results.Fail || !strings.Contains(result.Reason, "stuck") {
					return errors.Join(err, fmt.Errorf("%+v", result))
				}
			}
			return nil
		})
		if err != nil {
			t.Error(err)
		}
	}
}
