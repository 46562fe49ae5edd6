package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ginbench/ginbench/internal/results/acceptance"
	"github.com/ginbench/ginbench/internal/results/page"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/units"
	"github.com/ginbench/ginbench/internal/results/variables"
	"github.com/ginbench/ginbench/internal/results/verdict"
	"github.com/ginbench/ginbench/internal/sys/ranges"
	"github.com/ginbench/ginbench/results"
)

// WriteAcceptance writes the page of a record that has an Acceptance.
func WriteAcceptance(w io.Writer, record *results.Record) error {
	record = variables.WithoutSecrets(record)
	a, scope := record.Acceptance, text.Date(record.Started)+" UTC"
	if hosts := hostsBy(record, func(*results.Rank) string { return "all" })["all"]; hosts != nil {
		scope = text.Count(len(hosts), "node", "nodes") + ", " + ranges.HostList(hosts) + " · " + scope
	}
	words := verdict.Words(a.Verdict)
	return page.Document{Title: "Acceptance: " + words, Paragraphs: []string{scope}, Sections: []page.Section{
		{ID: "verdict", Title: words, Verdict: a.Verdict, Lead: a.Summary},
		{ID: "drain", Title: "Nodes to drain", Tables: drainTable(a), Commands: []string{a.DrainList},
			Lead: "The last line has them as a Slurm host list."},
		{ID: "criteria", Title: "Measured against required", Tables: criteriaTable(a),
			Lead: "What is not judged had nothing to be held to, and has no part in the verdict."},
		{ID: "warnings", Title: "Warnings", Items: page.List(record.Warnings...)},
		{ID: "hosts", Title: "Bandwidth of each node", Tables: nodesTable(record),
			Lead: "The median over the node's pairs with other nodes, on its slowest NIC. A pair that failed counts as 0."},
		{ID: "collectives", Title: "Collectives", Tables: collectivesTable(record)},
		{ID: "versions", Title: "Command and versions", Tables: versionsTable(record), Commands: []string{text.CommandLine(record.Command)}},
		{ID: "checks", Title: "Checks", Tables: unlessEmpty(checksTable(record.Checks))},
	}}.WriteHTML(w)
}

// acceptance shows the latest one in a store, without which its passed checks and pairs would stand for the whole.
func (c Content) acceptance() []page.Section {
	l := c.latest(func(l *series.Launch) bool { return l.Acceptance != nil })
	if l == nil {
		return nil
	}
	a := l.Acceptance
	return []page.Section{{ID: "acceptance", Title: "Acceptance", Verdict: a.Verdict, Tables: append(drainTable(a), criteriaTable(a)...),
		Lead: verdict.Words(a.Verdict) + " on " + text.Date(l.Time) + ": " + a.Summary, Commands: commandsOf(l)}}
}

func unlessEmpty(t page.Table) []page.Table {
	if t.Rows == nil {
		return nil
	}
	return []page.Table{t}
}

func drainTable(a *results.Acceptance) []page.Table {
	table := page.Table{Columns: page.Words("node to drain", "why")}
	for _, d := range a.Drain {
		table.Rows = append(table.Rows, page.Row{Verdict: a.Verdict, Cells: []string{d.Node, strings.Join(d.Reasons, "; ")}})
	}
	return unlessEmpty(table)
}

func criteriaTable(a *results.Acceptance) []page.Table {
	words := map[results.Verdict]string{results.Accepted: "met", results.Rejected: "not met"}
	table := page.Table{Columns: page.Words("result", "criterion", "measured", "required")}
	for _, c := range a.Criteria {
		table.Rows = append(table.Rows, page.Row{Verdict: c.Verdict, Cells: []string{cmp.Or(words[c.Verdict], verdict.Words(c.Verdict)), c.Name, c.Measured, c.Required}})
	}
	slices.SortStableFunc(table.Rows, func(a, b page.Row) int { return verdict.Compare(a.Verdict, b.Verdict) })
	return unlessEmpty(table)
}

func nodesTable(record *results.Record) []page.Table {
	table, nodes := page.Table{Columns: append(page.Words("node", "NIC"), page.Numbers("GB/s")...)}, acceptance.NodeRates(record)
	for _, n := range nodes {
		row := page.Row{Cells: []string{n.Host, n.NIC, text.Figure(&n.BytesPerS, 1e-9)}, Bar: n.BytesPerS / max(nodes[len(nodes)-1].BytesPerS, 1)}
		if n.Suspect {
			row.Verdict, row.Cells[0] = results.Rejected, n.Host+", suspect"
		}
		table.Rows = append(table.Rows, row)
	}
	return unlessEmpty(table)
}

func collectivesTable(record *results.Record) []page.Table {
	table := page.Table{Columns: append(page.Words("collective", "ranks", "path"), page.Numbers("size", "mean, us", "bus GB/s", "of line rate")...)}
	for _, row := range acceptance.SlowestRows(record) {
		ranks, share := "all", "-"
		if row.Group != nil {
			ranks = fmt.Sprintf("rail %d, the slowest", *row.Group)
		}
		if row.LineRateShare != nil {
			share = fmt.Sprintf("%.1f%%", 100**row.LineRateShare)
		}
		table.Add(row.Test, ranks, row.Transport+", "+cmp.Or(row.Options.LocalMemory, "host")+" memory", units.Size(row.Bytes),
			text.Figure(row.TimeUS.Mean, 1), text.Figure(row.BusBytesPerS, 1e-9), share)
	}
	return unlessEmpty(table)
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

func versionsTable(record *results.Record) []page.Table {
	table := page.Table{Columns: page.Words("name", "value")}
	add := func(name, value string) {
		if value != "" {
			table.Add(name, value)
		}
	}
	add("ginbench", record.Build.Version+", "+record.Build.Go)
	add("launcher", record.Launcher)
	if !record.Finished.IsZero() {
		add("duration", record.Finished.Sub(record.Started).Round(time.Second).String())
	}
	for _, fact := range slices.Concat(series.NodeFacts, []series.RankFact{{Name: "nics", Of: lineRate}}) {
		hosts := hostsBy(record, fact.Of)
		for _, value := range slices.Sorted(maps.Keys(hosts)) {
			if len(hosts) > 1 {
				value += " on " + ranges.HostList(hosts[value])
			}
			add(fact.Name, value)
		}
	}
	for _, named := range []map[string]string{record.Build.Libraries, record.Labels, record.Environment} {
		for _, name := range slices.Sorted(maps.Keys(named)) {
			add(name, named[name])
		}
	}
	return unlessEmpty(table)
}

func lineRate(r *results.Rank) string {
	if r.NIC == nil || r.NIC.GbitPerS == nil {
		return ""
	}
	return text.Words(fmt.Sprintf("%g Gbit/s", *r.NIC.GbitPerS), r.NIC.LinkLayer)
}
