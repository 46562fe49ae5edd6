package report

import (
	"cmp"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/compare"
	"github.com/ginbench/ginbench/internal/results/history"
	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/page"
	"github.com/ginbench/ginbench/internal/results/schema"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/verdict"
	"github.com/ginbench/ginbench/results"
)

// Content is what a report shows.
type Content struct {
	Title      string
	Launches   []*series.Launch // in the order of their times
	New        []*series.Launch // the latest of them
	Names      series.Names     // as in the comparison's options
	Comparison *compare.Result  // may be nil
	History    *history.Result  // of Launches
	Notes      []string
}

// maxEvidence is how many findings of a section get plots.
const maxEvidence = 12

// Write writes the report.
func Write(w io.Writer, c Content) error { return c.document().WriteHTML(w) }

func (c Content) document() page.Document {
	curves := c.curves()
	return page.Document{Title: cmp.Or(c.Title, "ginbench report"), Paragraphs: []string{c.scope()},
		Sections: append(c.verdicts(), c.notes(), c.heatMaps(), c.sizes(curves), c.variants(curves), c.distributions(curves), c.histories(curves))}
}

func (c Content) scope() string {
	if len(c.Launches) == 0 {
		return "No launches"
	}
	dates := []string{text.Date(c.Launches[0].Time), text.Date(c.Launches[len(c.Launches)-1].Time)}
	scope := text.Launches(len(c.Launches)) + " · " + strings.Join(slices.Compact(dates), " to ") + " UTC"
	if c.Names.Shared != (schema.Variant{}) {
		scope += " · all rows: " + c.Names.Shared.String()
	}
	return scope
}

// verdicts puts what is rejected first. Of the rest, what concerns the latest launches comes before the history.
func (c Content) verdicts() []page.Section {
	all := slices.Concat(c.acceptance(), c.comparison(), c.suspects(), c.checks("checks", "Checks", false), c.checks("doctor", "Nodes", true), c.burnIns())
	slices.SortStableFunc(all, worstFirst)
	if len(c.History.Rows) > 0 && len(c.Launches) > 1 || len(all) == 0 {
		all = append(all, c.changes())
	}
	all = append(all, c.leftOut()...)
	slices.SortStableFunc(all, func(a, b page.Section) int {
		return verdict.Compare(verdict.Worst(a.Verdict, results.CannotTell), verdict.Worst(b.Verdict, results.CannotTell))
	})
	return all
}

func worstFirst(a, b page.Section) int { return verdict.Compare(a.Verdict, b.Verdict) }

// latest gives the last launch that passes a test, or nil.
func (c Content) latest(passes func(*series.Launch) bool) *series.Launch {
	for _, l := range slices.Backward(c.Launches) {
		if passes(l) {
			return l
		}
	}
	return nil
}

// notes gives each warning of the new launches once.
func (c Content) notes() page.Section {
	var warnings []string
	for _, l := range c.New {
		warnings = append(warnings, l.Warnings...)
	}
	distinct, repeats := list.Group(warnings, func(warning string) string { return warning })
	s := page.Section{ID: "notes", Title: "Notes", Items: page.List(c.Notes...)}
	for _, warning := range distinct {
		s.Items = append(s.Items, page.Item{Text: "Warning in " + text.Count(len(repeats[warning]), "new launch", "new launches") + ": " + warning})
	}
	return s
}

// commandsOf says once what made each launch: its command, or the log that it was read from.
func commandsOf(launches ...*series.Launch) (commands []string) {
	for _, l := range launches {
		command := text.CommandLine(l.Command)
		if command == "" && l.Source != nil {
			command = "# " + cmp.Or(l.Source.Tool, "a log") + ", read from " + filepath.Base(l.Source.File)
		}
		if command != "" && !slices.Contains(commands, command) {
			commands = append(commands, command)
		}
	}
	return commands
}

// lastCommand is that of the latest sample, if there is one.
func lastCommand(samples []series.Sample) []string {
	if len(samples) == 0 {
		return nil
	}
	return commandsOf(samples[len(samples)-1].Launch)
}
