package cli

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/results/compare"
	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/store"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/run"
)

// sides holds the flags that say what is compared with what.
type sides struct {
	analysis
	base, fresh    store.Selection
	pinned, limits string
	notes          []string // on how the launches were made
	names          series.Names
	// What readFixed has made of pinned and limits:
	pinnedLaunches []*series.Launch
	bounds         []compare.Limit
}

func (s *sides) addFlags(flags *pflag.FlagSet) {
	s.analysis.addFlags(flags)
	addSelectionFlags(flags, &s.base, "base_", "baseline launches")
	addSelectionFlags(flags, &s.fresh, "new_", "new launches")
	flags.StringVar(&s.pinned, "pinned", "", "also compare with the fixed baseline in this file or `DIR`, to catch a gradual slowdown")
	flags.StringVar(&s.limits, "limits", "", "also check the new launches against the limits in this TOML `FILE`")
}

func (s *sides) options() compare.Options {
	return compare.Options{Threshold: s.threshold, Statistic: s.statistic, Notes: s.notes, Names: s.names}
}

// readFixed reads --pinned and --limits. Either may be a pipe, which can be read only once.
func (s *sides) readFixed(in *invocation) (err error) {
	if s.limits != "" {
		if s.bounds, err = compare.ReadLimits(s.limits); err != nil {
			return usage(err)
		}
	}
	if s.pinned != "" {
		s.pinnedLaunches, _, err = s.load(in, s.pinned)
	}
	return err
}

// compare applies the --base_ and --new_ flags to the two sides, and compares them. base may be nil, and damaged has
// the unreadable files of the new side's folder.
func (s *sides) compare(base, unselected []*series.Launch, damaged []store.Damage) (_ *compare.Result, err error) {
	options := s.options()
	fresh := s.fresh.Of(unselected)
	if !s.fresh.Narrows() && s.base.Narrows() {
		fresh = without(fresh, s.base.Of(base))
	}
	if len(fresh) == 0 && len(s.fresh.Of(s.running)) > 0 {
		return nil, run.CannotTellError{Reason: "no new launch has ended yet"}
	} else if len(fresh) == 0 {
		options.Unreadable = append(options.Unreadable, "the selection leaves no new launch")
	}
	if future := s.inTheFuture(unselected); future != "" {
		// Dates then choose the wrong launches, and would pass a regression night after night.
		if (s.fresh.Last > 0 || !s.fresh.Since.IsZero()) && s.inTheFuture(fresh) != "" {
			options.Unreadable = append(options.Unreadable, "the dates do not show which launches are the latest: "+future)
		} else {
			options.Notes = append(options.Notes, future)
		}
	}
	for _, d := range damaged {
		if s.damagesNew(d, unselected, fresh) {
			options.Unreadable = append(options.Unreadable, d.Err.Error())
		}
	}
	var baselines []compare.Baseline
	if base != nil {
		if base, err = s.baseline(base, fresh); err != nil {
			return nil, err
		}
		baselines = append(baselines, compare.Baseline{Name: "base", Launches: base})
	}
	if s.pinned != "" {
		baselines = append(baselines, compare.Baseline{Name: "pinned", Launches: s.pinnedLaunches})
	}
	options.Limits = s.bounds
	return compare.Compare(baselines, fresh, options), nil
}

// inTheFuture names the launches that are dated further ahead than a wrong time zone explains. It takes them in order of time.
func (s *sides) inTheFuture(launches []*series.Launch) string {
	ahead := list.Where(launches, (*series.Launch).InTheFuture)
	if len(ahead) == 0 {
		return ""
	}
	return fmt.Sprintf("%s dated in the future, from %s (%s) to %s", text.Count(len(ahead), "launch is", "launches are"),
		ahead[0].Time.Format(time.DateOnly), s.names.Launch(ahead[0]), ahead[len(ahead)-1].Time.Format(time.DateOnly))
}

// damagesNew gives a damaged file to the side of the launch nearest in time. In a store that holds both sides,
// a file that was damaged long ago must not fail every night.
func (s *sides) damagesNew(d store.Damage, all, fresh []*series.Launch) bool {
	if len(fresh) == len(all) {
		return true
	}
	all = store.Selection{Since: s.fresh.Since, Until: s.fresh.Until}.Of(all)
	nearer := func(a, b *series.Launch) int { return cmp.Compare(a.Time.Sub(d.Time).Abs(), b.Time.Sub(d.Time).Abs()) }
	return len(all) > 0 && s.fresh.Spans(d.Time) && slices.Contains(fresh, slices.MinFunc(all, nearer))
}

// baseline leaves out the new launches, which would be compared with themselves.
func (s *sides) baseline(launches, fresh []*series.Launch) ([]*series.Launch, error) {
	rest, selection := without(launches, fresh), s.base
	if len(rest) == 0 && !s.fresh.Narrows() && !s.base.Narrows() {
		return launches, nil // with which the comparison cannot tell
	}
	// In one store, the latest launches of the baseline are those that came before the new ones.
	if oneStore := len(rest) < len(launches); oneStore && selection.Last > 0 && selection.Until.IsZero() && len(selection.Labels) == 0 {
		selection.Until = fresh[len(fresh)-1].Time
	}
	rest = selection.Of(rest)
	if len(rest) == 0 {
		return nil, usagef("the selection leaves no launch for the baseline, apart from the new ones")
	}
	return rest, nil
}

func without(launches, unwanted []*series.Launch) []*series.Launch {
	isUnwanted := map[string]bool{}
	for _, l := range unwanted {
		isUnwanted[l.ID] = true
	}
	return slices.DeleteFunc(slices.Clone(launches), func(l *series.Launch) bool { return isUnwanted[l.ID] })
}
