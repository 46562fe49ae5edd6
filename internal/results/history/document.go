package history

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/page"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

// A document has the latest few burn-ins and launches that are left out. JSON has them all.
const maxBurnIns, maxLeftOut = 3, 20

// Document lays the result out.
func (r *Result) Document() page.Document {
	var names series.Names
	d := page.Document{Title: r.Summary()}
	if r.Launches > 0 {
		d.Paragraphs = []string{fmt.Sprintf("%s and %s, %s to %s UTC, by each launch's %s.", text.Launches(r.Launches),
			text.Count(len(r.Rows), "row", "rows"), text.Date(r.First), text.Date(r.Last), r.Statistic)}
	}
	d.Paragraphs = append(d.Paragraphs, r.Caveats(names)...)
	for _, f := range r.Findings() {
		d.Sections = append(d.Sections, page.Section{Title: names.Curve(f.Curve), Items: f.Details(names),
			Label: fmt.Sprintf("%-5s  %-16s  %-6s %8s", f.Kind, text.Date(f.Began), f.Direction, text.FinePercent(f.Change))})
	}
	latest, earlier := r.LatestBurnIns()
	for _, b := range latest {
		s := page.Section{Label: fmt.Sprintf("burn-in  %-16s", text.Date(b.Started)), Title: b.Name(names), Tables: b.timeline(), Items: b.Events(names)}
		if !r.isOneBurnIn() {
			s.Lead = b.Summary()
		}
		d.Sections = append(d.Sections, s)
	}
	if earlier > 0 {
		d.Sections = append(d.Sections, page.Section{Title: "--format json also has " + text.Count(earlier, "earlier burn-in.", "earlier burn-ins.")})
	}
	if len(r.LeftOut) > 0 {
		d.Sections = append(d.Sections, r.leftOut(names))
	}
	return d
}

func (r *Result) leftOut(names series.Names) page.Section {
	s := page.Section{Title: text.Count(len(r.LeftOut), "launch is", "launches are") + " left out:"}
	earlier := max(0, len(r.LeftOut)-maxLeftOut)
	if earlier > 0 {
		s.Lead = fmt.Sprintf("%d earlier, which --format json names, and", earlier)
	}
	for _, l := range r.LeftOut[earlier:] {
		why := l.Reason
		if why == "" {
			why = string(l.Status)
		} else if l.Status != results.OK {
			why = string(l.Status) + ": " + why
		}
		s.Items = append(s.Items, page.Item{Label: fmt.Sprintf("%-16s", text.Date(l.Time)), Text: l.Name(names) + ": " + why})
	}
	return s
}

// Name leaves out the directory of the launch's file.
func (l Launch) Name(names series.Names) string { return filepath.Base(names.Launch(l.Whole)) }

// Details says how the rows moved, and what else changed with them.
func (f *Finding) Details(names series.Names) []page.Item {
	s, sizes := f.Typical, f.SizeRange(f.Sizes[0].Bytes, f.Sizes[len(f.Sizes)-1].Bytes)
	figures := fmt.Sprintf("%s from %s to %s %s", s.Statistic, text.Figure(&s.Before, 1), text.Figure(&s.After, 1), s.Unit)
	if len(f.Sizes) > 1 {
		sizes += fmt.Sprintf(" (%d sizes)", len(f.Sizes))
		figures += " at " + f.SizeWithUnit(s.Bytes)
	}
	items := []page.Item{{Label: "sizes", Text: sizes + ": " + figures}}
	if f.Counters != nil {
		items = append(items, page.Item{Label: "counts", Text: f.countersText})
	}
	return slices.Concat(items, probesItems(f.Hosts), f.ownDetails(names))
}

func (s *Shift) details(names series.Names) []page.Item {
	return append([]page.Item{
		{Label: "before", Text: fmt.Sprintf("%d launches, up to %s", s.LaunchesBefore, s.LastBefore.Name(names))},
		{Label: "after", Text: fmt.Sprintf("%d launches, from %s", s.LaunchesAfter, s.FirstAfter.Name(names))},
	}, changedItems(s.Changed)...)
}

func (d *Drift) details(series.Names) []page.Item {
	rate := text.FinePercent(d.PerLaunch) + " a launch"
	if d.PerDay != nil {
		rate += ", " + text.FinePercent(*d.PerDay) + " a day"
	}
	return []page.Item{{Label: "rate", Text: fmt.Sprintf("%s, over %d launches up to %s", rate, d.Launches, text.Date(d.Last.Time))}}
}

func (p *SlowPeriod) details(names series.Names) []page.Item {
	since := "which is the latest"
	if p.LaunchesAfter > 0 {
		since = "and " + text.Launches(p.LaunchesAfter) + " since"
	}
	length := fmt.Sprintf("%d launches, from %s to %s, %s", p.Launches, p.First.Name(names), p.Last.Name(names), since)
	return append([]page.Item{{Label: "period", Text: length}}, changedItems(p.Changed)...)
}

func probesItems(hosts *series.HostShift) []page.Item {
	if hosts == nil {
		return nil
	}
	return []page.Item{{Label: "probes", Text: hosts.String()}}
}

func changedItems(changes []FactChange) (items []page.Item) {
	if len(changes) == 0 {
		return []page.Item{{Label: "changed", Text: "nothing that is recorded"}}
	}
	for _, c := range changes {
		phrase := fmt.Sprintf("%s: %s -> %s", c.Name, cmp.Or(c.Before, "(none)"), cmp.Or(c.After, "(none)"))
		if c.Offset < 0 {
			phrase += ", " + text.Launches(-c.Offset) + " earlier"
		} else if c.Offset > 0 {
			phrase += ", " + text.Launches(c.Offset) + " later"
		}
		if c.Routine {
			phrase += " (changes often)"
		}
		items = append(items, page.Item{Label: "changed", Text: phrase})
	}
	return items
}

func (r *Result) isOneBurnIn() bool {
	return r.Judged() == 0 && len(r.BurnIns) == 1 && r.Launches+len(r.LeftOut) == 1
}

// Summary is the verdict in a sentence.
func (r *Result) Summary() string {
	switch {
	case r.isOneBurnIn():
		return r.BurnIns[0].Summary()
	case len(r.Rows) == 0:
		return "Too few launches: none has a row that can be used."
	case r.Judged() == 0:
		longest := slices.MaxFunc(r.Rows, func(a, b Row) int { return a.Launches - b.Launches })
		return fmt.Sprintf("Too few launches to find a shift or drift: a row needs %d, and none has more than %d.", r.LaunchesNeeded, longest.Launches)
	case len(r.Findings()) == 0 && r.hostsMayHide():
		return "Cannot tell: no shift or drift was found, but faster hosts may hide one."
	case len(r.Findings()) == 0:
		return fmt.Sprintf("No shift or drift of %.4g%% or more was found.", 100*r.Threshold)
	}
	shifts, drifts := text.Count(len(r.Shifts), "shift", "shifts"), text.Count(len(r.Drifts), "drift", "drifts")
	found := shifts + " and " + drifts
	if len(r.SlowPeriods) > 0 {
		found = shifts + ", " + drifts + " and " + text.Count(len(r.SlowPeriods), "slow period", "slow periods")
	}
	summary := fmt.Sprintf("%s of %.4g%% or more.", found, 100*r.Threshold)
	if explained := slices.DeleteFunc(r.Findings(), func(f *Finding) bool { return !f.Hosts.Explained() }); len(explained) > 0 {
		summary += fmt.Sprintf(" A change in the hosts' own speed explains %d of them.", len(explained))
	}
	return summary
}

// Caveats says which rows were not analysed as asked.
func (r *Result) Caveats(names series.Names) (caveats []string) {
	note := func(what string, applies func(Row) bool) {
		if rows := list.Where(r.Rows, applies); len(rows) > 0 {
			caveats = append(caveats, fmt.Sprintf("%s: %d of %s, such as %s.", what, len(rows), text.Count(len(r.Rows), "row", "rows"), names.Key(rows[0].Key())))
		}
	}
	if r.Judged() > 0 {
		note(fmt.Sprintf("Too few launches (under %d) to be judged", r.LaunchesNeeded), func(row Row) bool { return row.TooFew })
	}
	if future := slices.IndexFunc(r.LeftOut, func(l LeftOut) bool { return l.Whole.InTheFuture() }); future >= 0 {
		caveats = append(caveats, "Launches dated in the future, from "+text.Date(r.LeftOut[future].Time)+" on, are left out: check their hosts' clocks.")
	}
	note(fmt.Sprintf("The mean is used, because there is no %s", r.Statistic), func(row Row) bool { return row.Statistic != r.Statistic })
	note("The hosts became faster by more than the row did", func(row Row) bool { return row.HostsFaster })
	note("Launches without the figure are left out", func(row Row) bool { return row.Missing > 0 })
	return caveats
}
