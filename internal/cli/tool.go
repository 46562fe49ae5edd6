package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/store"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/run"
)

// tool is what all commands that start no ranks have in common.
type tool struct{}

func (tool) validate(*pflag.FlagSet) error        { return nil }
func (tool) refuse(in *invocation, err error) int { return run.Complain(in.stderr, err) }

// date is a day, a time, or a number of days ago.
type date struct {
	target *time.Time
	isEnd  bool // so that it takes in the whole of its day, minute or second
}

func (d date) Type() string   { return "DATE" }
func (d date) String() string { return "" }

func (d date) Set(text string) (err error) {
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		*d.target = time.Now().AddDate(0, 0, -int(days))
		return nil
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339, "2006-01-02T15:04:05", time.DateTime, "2006-01-02T15:04", "2006-01-02 15:04"} {
		if *d.target, err = time.ParseInLocation(layout, text, time.Local); err == nil {
			switch {
			case !d.isEnd:
			case layout == time.DateOnly:
				*d.target = d.target.AddDate(0, 0, 1)
			case strings.HasSuffix(layout, ":04"):
				*d.target = d.target.Add(time.Minute)
			default:
				*d.target = d.target.Add(time.Second)
			}
			return nil
		}
	}
	return errors.New("want a date such as 2026-03-31, a time such as 2026-03-31T22:00:00Z, or days ago such as 7d")
}

// addSelectionFlags names the flags with a prefix, and describes them as picking whose launches.
func addSelectionFlags(flags *pflag.FlagSet, s *store.Selection, prefix, whose string) {
	s.Labels = labels{}
	flags.Var(labels(s.Labels), prefix+"label", "use only "+whose+" with this label; may be repeated")
	flags.Var(date{&s.Since, false}, prefix+"since", "use only "+whose+" from this date on, such as 2026-03-31, or 7d for a week ago")
	flags.Var(date{&s.Until, true}, prefix+"until", "use only "+whose+" up to and including this date")
	flags.Var(count[int]{&s.Last, 1, 1 << 30}, prefix+"last", "use only the latest N "+whose+" of each benchmark")
}

// analysis holds the flags that compare, history and report share.
type analysis struct {
	threshold float64
	statistic series.Statistic
	only      pattern
	running   []*series.Launch // that load has left out
}

func (a *analysis) addFlags(flags *pflag.FlagSet) {
	a.threshold, a.statistic = 0.05, series.Median
	flags.Var(percentage{&a.threshold}, "threshold", "smallest change that counts as slower or faster")
	addChoice(flags, &a.statistic, "statistic", "which figure of each launch to compare", series.Statistics...)
	flags.Var(&a.only, "only", "use only the rows whose names match")
}

// load names each damaged file, and goes on. It leaves out the launches that are still running.
func (a *analysis) load(in *invocation, path string) ([]*series.Launch, []store.Damage, error) {
	launches, damaged, err := store.Load(path)
	if store.AwaitOtherHosts(launches, func(l *series.Launch) {
		_, _ = fmt.Fprintf(in.stderr, "ginbench: waiting up to %s to see if %s is still running on another host\n",
			time.Until(l.Lease.Until).Round(time.Second), text.Printable(l.File))
	}) {
		launches, damaged, err = store.Load(path)
	}
	for _, d := range damaged {
		in.warn(d.Err)
	}
	if err != nil {
		return nil, nil, usage(err)
	} else if len(launches) == 0 {
		return nil, nil, usagef("there are no results in %s", path)
	}
	_, running := list.Group(launches, func(l *series.Launch) bool { return l.State.IsRunning() })
	for _, l := range running[true] {
		in.warn(text.Printable(l.File) + " is left out: " + l.Error)
	}
	a.running = append(a.running, running[true]...)
	if running[false] == nil {
		return nil, nil, run.CannotTellError{Reason: "no launch in " + text.Printable(path) + " has ended yet"}
	}
	launches, err = a.keepRows(running[false], path)
	return launches, damaged, err
}

// keepRows applies --only to the launches of a source.
func (a *analysis) keepRows(launches []*series.Launch, source string) ([]*series.Launch, error) {
	if a.only.Regexp == nil {
		return launches, nil
	}
	if launches = store.KeepRows(launches, a.only.Regexp); len(launches) == 0 {
		return nil, usagef("--only matches no row in %s", source)
	}
	return launches, nil
}
