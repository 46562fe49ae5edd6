package transporttest

import (
	"errors"
	"fmt"
	"testing"
	"time"
)

func TestTheFakePasses(t *testing.T) {
	for seed, ranks := range []int{1, 2, 2, 3, 5} {
		for _, check := range Checks {
			t.Run(fmt.Sprintf("%d ranks/%s", ranks, check.Name), func(t *testing.T) {
				fake := &Fake{Seed: uint64(seed)}
				err := check.Run(Subject{Open: fake.Open, Ranks: ranks, Seed: uint64(seed), Timeout: 20 * time.Second})
				if err != nil && !errors.Is(err, ErrNotApplicable) {
					t.Error(err)
				}
			})
		}
	}
}

func TestEveryFlawFailsItsCheck(t *testing.T) {
	caughtBy := map[Flaw][]string{
		IgnoresAfterAll: {"puts land before a barrier ends, and nowhere else", "a strong signal follows earlier puts",
			"an ordered put follows earlier puts"},
		IgnoresAfterPrevious: {"a weak signal follows its own put"},
		CompletesPutsEarly:   {"a source is free after a flush or a counter"},
		CompletesGetsEarly:   {"fetched data is there after a flush or a counter", "ranks that flood each other both finish"},
		LosesAdds:            {"no add is lost or repeated among many senders", "threads share a context, and contexts are apart"},
		RepeatsAdds:          {"no add is lost or repeated among many senders"},
		WritesPastTheEnd:     {"puts land before a barrier ends, and nowhere else"},
		WidensValues:         {"a value has exactly its bytes"},
		ClaimsOrder:          {"an ordered transport keeps order unasked"},
		ClaimsPassive:        {"a passive target need not poll"},
	}
	checks := map[string]Check{}
	for _, check := range Checks {
		checks[check.Name] = check
	}
	for _, flaw := range Flaws {
		if len(caughtBy[flaw]) == 0 {
			t.Errorf("no check catches a transport that %s", flaw)
		}
		for _, name := range caughtBy[flaw] {
			// Whether a reordering shows also depends on the scheduler, so a flaw gets a few chances to.
			caught := false
			for seed := uint64(1); seed <= 5 && !caught; seed++ {
				fake := &Fake{Seed: seed, Flaw: flaw}
				err := checks[name].Run(Subject{Open: fake.Open, Ranks: 3, Seed: seed, Timeout: 500 * time.Millisecond})
				caught = err != nil && !errors.Is(err, ErrNotApplicable)
			}
			if !caught {
				t.Errorf("a transport that %s passes %q", flaw, name)
			}
		}
	}
}
