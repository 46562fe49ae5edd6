package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/ginbench/ginbench/internal/results/compare"
	"github.com/ginbench/ginbench/internal/results/ingest"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/store"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/run"
	"github.com/ginbench/ginbench/results"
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
	if c.limits != "" { // a mistake there should not wait for the runs
		if _, err := compare.ReadLimits(c.limits); err != nil {
			return nil, nil, usage(err)
		}
	}
	t := turnTaker{compareTool: c, in: in}
	if c.folder != "" {
		if t.into, err = store.Open(c.folder); err != nil {
			return nil, nil, usage(err)
		}
	}
	if c.turns.auto {
		err = t.untilSettled()
	} else {
		err = t.takeAll()
	}
	return t.launches[0], t.launches[1], err
}

func (t *turnTaker) takeAll() error {
	for turn := 1; turn <= t.turns.limit; turn++ {
		if err := t.take(context.Background(), turn); err != nil {
			return err
		}
		if turn == 1 && len(t.look().Rows) == 0 {
			return nil // more turns would find no row in common either
		}
	}
	return nil
}

// untilSettled begins no turn that is unlikely to end within the budget, but for the first.
func (t *turnTaker) untilSettled() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	overrun := max(t.budget, minOverrun)
	ctx, cancel := context.WithTimeoutCause(ctx, t.budget+overrun, fmt.Errorf("it was still running %s after the end of --budget", overrun))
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
	if t.across.Dimension != "" {
		return compare.Across(t.across.Dimension, slices.Concat(t.launches[:]...), t.options())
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
		records, failure := recordsFrom(ctx, name, t.in.operands[side], t.in.stderr)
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
			if t.across.Dimension != "label:side" {
				delete(record.Labels, "side") // which is no difference worth listing
			}
			launches[i] = series.Digest(record, name)
			launches[i].Time = started // times pair the launches, and other hosts' clocks may disagree
		}
		if failure != nil {
			return failure
		}
		if t.only.Regexp != nil {
			launches = store.KeepRows(launches, t.only.Regexp)
			if len(launches) == 0 {
				return usagef("--only matches no row in %s", name)
			}
		}
		t.launches[side] = append(t.launches[side], launches...)
	}
	return nil
}

// recordsFrom shows what the command said on standard error only if it fails.
func recordsFrom(ctx context.Context, name, line string, stderr io.Writer) ([]results.Record, error) {
	var printed, said bytes.Buffer
	command := exec.CommandContext(ctx, "sh", "-c", line)
	command.Stdout, command.Stderr = &printed, &said
	if ctx.Done() != nil { // the shell would leave its children running
		command.SysProcAttr, command.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, 5*time.Second
		command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGTERM) }
	}
	failure := command.Run()
	records, unread := ingest.Read(name, &printed)
	switch {
	case ctx.Err() != nil:
		return records, fmt.Errorf("%s was stopped: %w", name, context.Cause(ctx))
	case failure != nil:
		_, _ = said.WriteTo(stderr)
		return records, fmt.Errorf("%s failed: %w", name, failure)
	case errors.Is(unread, ingest.ErrUnrecognized):
		return nil, usagef("%w; for ginbench itself, add --format json", unread)
	case unread != nil:
		return nil, usage(unread)
	}
	return records, nil
}
