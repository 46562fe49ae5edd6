package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/page"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/signoff"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/units"
	"github.com/ginbench/ginbench/internal/results/variables"
	"github.com/ginbench/ginbench/internal/results/verdict"
	"github.com/ginbench/ginbench/results"
)

// WriteAcceptance writes the page of a record that has an Acceptance.
func WriteAcceptance(w io.Writer, record *results.Record) error {
	record = variables.WithoutSecrets(record)
	a, words := record.Acceptance, verdict.Words(record.Acceptance.Verdict)
	summary, _ := verdict.CheckSummary(record.Checks)
	warnings := page.Table{Columns: page.Words("warning")}
	for _, warning := range record.Warnings {
		warnings.Add(warning)
	}
	return page.Document{Title: "Acceptance: " + words, Paragraphs: []string{signoff.Scope(record)}, Sections: slices.Concat(
		[]page.Section{{ID: "verdict", Title: words, Verdict: a.Verdict, Lead: a.Summary}},
		acceptanceParts(a, record.Suspects),
		[]page.Section{{ID: "run", Title: "The run", Commands: []string{text.CommandLine(record.Command)}, Tables: slices.Concat(
			folded(text.Count(len(warnings.Rows), "warning", "warnings"), warnings),
			folded("Stages", stagesTable(record.Stages)),
			folded("Collectives at every size", collectivesTable(record)),
			folded("Checks: "+summary, checksTable(record.Checks)),
			folded("Versions and settings", versionsTable(record)))}}),
	}.WriteHTML(w)
}

// acceptance shows the latest one in a store, without which its passed checks and pairs would stand for the whole.
func (c Content) acceptance() []page.Section {
	l := c.latest(func(l *series.Launch) bool { return l.Acceptance != nil })
	if l == nil {
		return nil
	}
	a := l.Acceptance
	return []page.Section{{ID: "acceptance", Title: "Acceptance", Verdict: a.Verdict, Parts: acceptanceParts(a, l.Suspects),
		Lead: verdict.Words(a.Verdict) + " on " + text.Date(l.Time) + ": " + a.Summary, Commands: commandsOf(l)}}
}

// acceptanceParts has what is wrong before what is right.
func acceptanceParts(a *results.Acceptance, suspects []results.Suspect) []page.Section {
	drain := page.Section{ID: "drain", Title: "Nodes to drain", Tables: unlessEmpty(signoff.Drain(a))}
	if a.DrainList != "" {
		drain.Lead, drain.Commands = "The last line is a host list for Slurm.", []string{a.DrainList}
	}
	if unlisted := signoff.Unlisted(a); unlisted != "" {
		drain.Items = page.List(unlisted)
	}
	unjudged := criteriaTable(a, results.NotJudged)
	return []page.Section{
		drain,
		{ID: "unmet", Title: "Criteria that were not shown to be met", Tables: unlessEmpty(criteriaTable(a, results.Rejected, results.CannotTell))},
		{ID: "incidents", Title: "When it was seen", Tables: unlessEmpty(incidentsTable(suspects))},
		{ID: "uncovered", Title: "Not covered", Tables: unlessEmpty(signoff.Uncovered(a))},
		{ID: "figures", Title: "Measured against expected", Tables: unlessEmpty(signoff.Figures(a)),
			Lead: "Each figure is that of the slowest link or rail, and for a collective its bus bandwidth. The expected rate is that of the narrowest part of the path. It and your limit are in GB/s."},
		railsSection(a.Nodes),
		{ID: "criteria", Title: "Criteria that were met", Tables: append(unlessEmpty(criteriaTable(a, results.Accepted)),
			folded(fmt.Sprintf("Not judged, and with no part in the verdict: %d", len(unjudged.Rows)), unjudged)...)},
	}
}

func unlessEmpty(t page.Table) []page.Table {
	if t.Rows == nil {
		return nil
	}
	return []page.Table{t}
}

func folded(title string, t page.Table) []page.Table {
	t.Title, t.Folded = title, true
	return unlessEmpty(t)
}

func criteriaTable(a *results.Acceptance, verdicts ...results.Verdict) page.Table {
	table := page.Table{Whole: true, Columns: page.Words("result", "criterion", "measured", "required")}
	for _, v := range verdicts {
		for _, c := range a.Criteria {
			if c.Verdict == v {
				table.Rows = append(table.Rows, page.Row{Verdict: v, Cells: []string{signoff.Result(v), c.Name, c.Measured, c.Required}})
			}
		}
	}
	return table.WithoutEmptyColumns()
}

func incidentsTable(suspects []results.Suspect) page.Table {
	table := page.Table{Columns: page.Words("suspect", "what was seen")}
	for _, s := range suspects {
		for _, incident := range s.Incidents {
			table.Add(string(s.Kind)+text.If(s.NIC != "", " "+s.NIC)+text.If(len(s.Hosts) > 0, " on "+signoff.Hosts(s.Hosts)), signoff.Incident(incident))
		}
	}
	return table
}

func stagesTable(stages []results.Stage) page.Table {
	table := page.Table{Columns: page.Words("stage", "started, UTC", "took")}
	for _, s := range stages {
		switch {
		case s.Started.IsZero():
			table.Add(string(s.Name), "not run", "")
		case s.Finished.IsZero():
			table.Add(string(s.Name), s.Started.UTC().Format(time.DateTime), "did not end")
		default:
			table.Add(string(s.Name), s.Started.UTC().Format(time.DateTime), s.Finished.Sub(s.Started).Round(100*time.Millisecond).String())
		}
	}
	return table
}

// collectivesTable has a row for each collective and size: that of the whole job, or of the slowest rail.
func collectivesTable(record *results.Record) page.Table {
	table := page.Table{Columns: append(page.Words("collective", "ranks", "path"), page.Numbers("size", "mean, us", "bus GB/s")...)}
	rows := slices.DeleteFunc(slices.Clone(record.Results), func(r results.Row) bool { return r.Kind() == results.KindPair || r.TimeUS.Mean == nil })
	for _, rails := range list.Runs(rows, func(_, next *results.Row) bool { return next.Group != nil && *next.Group > 0 }) {
		row, ranks := slices.MaxFunc(rails, func(a, b results.Row) int { return cmp.Compare(*a.TimeUS.Mean, *b.TimeUS.Mean) }), "all"
		if row.Group != nil {
			ranks = fmt.Sprintf("rail %d, the slowest", *row.Group)
		}
		table.Add(row.Test+text.If(row.Cycle > 0, ", again"), ranks, row.Transport+", "+cmp.Or(row.Options.LocalMemory, "host")+" memory",
			units.Size(row.Bytes), text.Figure(row.TimeUS.Mean, 1), text.Figure(row.BusBytesPerS, 1e-9))
	}
	return table
}

// hostsBy lists the hosts on which some rank has each value.
func hostsBy(record *results.Record, value func(*results.Rank) string) map[string][]string {
	hosts := map[string][]string{}
	for _, rank := range record.Ranks {
		if v := value(&rank); v != "" && !slices.Contains(hosts[v], rank.Host) {
			hosts[v] = append(hosts[v], rank.Host)
		}
	}
	return hosts
}

func versionsTable(record *results.Record) page.Table {
	table := page.Table{Columns: page.Words("name", "value")}
	add := func(name, value string) {
		if value != "" {
			table.Add(name, value)
		}
	}
	add("ginbench", record.Build.Version+", "+record.Build.Go)
	add("launcher", record.Launcher)
	for _, fact := range slices.Concat(series.NodeFacts, []series.RankFact{{Name: "nics", Of: lineRate}}) {
		hosts := hostsBy(record, fact.Of)
		for _, value := range slices.Sorted(maps.Keys(hosts)) {
			if len(hosts) > 1 {
				value += " on " + signoff.Hosts(hosts[value])
			}
			add(fact.Name, value)
		}
	}
	for _, named := range []map[string]string{record.Build.Libraries, record.Labels, record.Environment} {
		for _, name := range slices.Sorted(maps.Keys(named)) {
			add(name, named[name])
		}
	}
	return table
}

func lineRate(r *results.Rank) string {
	if r.NIC == nil || r.NIC.GbitPerS == nil {
		return ""
	}
	return text.Words(fmt.Sprintf("%g Gb/s", *r.NIC.GbitPerS), r.NIC.LinkLayer)
}
