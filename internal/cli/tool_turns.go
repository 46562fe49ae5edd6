package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/ginbench/ginbench/internal/results/compare"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/store"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/run"
	"github.com/ginbench/ginbench/internal/sys"
)

const (
	maxTurns      = 1 << 20
	defaultBudget = 5 * time.Minute
	// A launch counts as hung once it has overrun the budget by as much again, and by at least this.
	minOverrun = 10 * time.Second
)

// turnCount is the value of --turns.
type turnCount struct {
	limit int
	auto  bool
}

func (t *turnCount) Type() string   { return "N|auto" }
func (t *turnCount) String() string { return strconv.Itoa(t.limit) }

func (t *turnCount) Set(text string) error {
	t.limit, t.auto = maxTurns, text == "auto"
	if t.auto {
		return nil
	}
	if err := (count[int]{&t.limit, 1, maxTurns}).Set(text); err != nil {
		return fmt.Errorf("%w, or auto", err)
	}
	return nil
}

var sideNames = [2]string{"base", "new"}

// turnTaker launches two commands, and keeps what they print.
type turnTaker struct {
	*compareTool
	in       *invocation
	into     *store.Store // or nil
	launches [2][]*series.Launch
}

// takeTurns runs two commands in the order A B, B A, A B..., so that neither gains by coming first, or by
// a machine that drifts. It stops at the first that fails.
func (c *compareTool) takeTurns(in *invocation) (base, fresh []*series.Launch, err error) {
	t := turnTaker{compareTool: c, in: in}
	if c.folder != "" {
		if t.into, err = store.Open(c.folder); err != nil {
			return nil, nil, usage(err)
		}
	}
	ctx, stop := sys.UntilSignalled()
	defer stop()
	if c.turns.auto {
		err = t.untilSettled(ctx)
	} else {
		err = t.takeAll(ctx)
	}
	return t.launches[0], t.launches[1], err
}

func (t *turnTaker) takeAll(ctx context.Context) error {
	for turn := 1; turn <= t.turns.limit; turn++ {
		if err := t.take(ctx, turn); err != nil {
			return err
		}
		if turn == 1 && len(t.look().Rows) == 0 {
			return nil // more turns would find no row in common either
		}
	}
	return nil
}

func (t *turnTaker) untilHung(ctx context.Context) (context.Context, context.CancelFunc) {
	overrun := max(t.budget, minOverrun)
	return context.WithTimeoutCause(ctx, t.budget+overrun, fmt.Errorf("it was still running %s after the end of --budget", overrun))
}

// untilSettled begins no turn that is unlikely to end within the budget, but for the first.
func (t *turnTaker) untilSettled(ctx context.Context) error {
	ctx, cancel := t.untilHung(ctx)
	defer cancel()
	began, nextLook := time.Now(), 1
	for turn := 1; ; turn++ {
		if err := t.take(ctx, turn); err != nil {
			return err
		}
		spent := time.Since(began)
		last := turn == t.turns.limit || spent+spent/time.Duration(turn) > t.budget
		if turn < nextLook && !last {
			continue
		}
		nextLook = turn + 1 + turn/50 // or the looks at thousands of quick turns would take the budget
		result := t.look()
		taken := fmt.Sprintf("%s in %s", text.Count(turn, "turn", "turns"), spent.Round(100*time.Millisecond))
		switch {
		case result.Outcome == compare.Failed || len(result.Rows) == 0:
			return nil
		case result.Settled():
			t.notes = append(t.notes, "every row was settled after "+taken)
			return nil
		case last:
			t.notes = append(t.notes, fmt.Sprintf("the budget of %s allowed %s", t.budget, taken))
			return nil
		}
	}
}

// look compares the turns so far. Limits and a pinned baseline wait for the end.
func (t *turnTaker) look() *compare.Result {
	if t.across != "" {
		return compare.Across(t.across, slices.Concat(t.launches[:]...), t.options())
	}
	return compare.Compare([]compare.Baseline{{Launches: t.launches[0]}}, t.launches[1], t.options())
}

// take runs both commands once. Turns count from 1.
func (t *turnTaker) take(ctx context.Context, turn int) error {
	for _, side := range [2]int{1 - turn%2, turn % 2} {
		name := fmt.Sprintf("turn %d of %s", turn, []string{"BASE", "NEW"}[side])
		if run.IsTerminal(t.in.stderr) {
			_, _ = fmt.Fprintf(t.in.stderr, "%s\033[K\r", name)
		}
		started := time.Now().UTC()
		ofLaunch, cancel := t.untilHung(ctx)
		records, failure := recordsFrom(ofLaunch, name, t.in.operands[side], t.in.stderr)
		cancel()
		launches := make([]*series.Launch, len(records))
		for i := range records {
			record := &records[i]
			if record.Started.IsZero() { // which also tells apart two runs with the same figures
				record.Started = started
			}
			record.Labels["side"] = sideNames[side]
			if t.into != nil {
				if _, err := t.into.Add(record); err != nil {
					return errors.Join(failure, err)
				}
			}
			if t.across != "label:side" {
				delete(record.Labels, "side") // which is no difference worth listing
			}
			launches[i] = series.Digest(record, name)
			launches[i].Time = started // times pair the launches, and other hosts' clocks may disagree
		}
		if failure != nil {
			return failure
		}
		launches, err := t.keepRows(launches, name)
		if err != nil {
			return err
		}
		t.launches[side] = append(t.launches[side], launches...)
	}
	return nil
}
