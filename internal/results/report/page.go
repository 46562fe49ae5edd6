package report

import (
	"cmp"
	_ "embed"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/compare"
	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/results/history"
	"github.com/ginbench/ginbench/internal/results/schema"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
)

// Content is what a page shows.
type Content struct {
	Title      string
	Launches   []*series.Launch // in the order of their times
	Comparison *compare.Result  // may be nil
	Base, New  []*series.Launch // its sides
	History    *history.Result  // if nil, that of Launches with the default options
	Notes      []string
}

// These keep a page small, whatever the store holds. The page says what they leave out.
const (
	mostFigures  = 24  // in a section
	mostEvidence = 12  // findings of a verdict that get plots
	mostItems    = 40  // in a list or a table
	mostLetters  = 400 // of one piece of users' text
)

var (
	//go:embed page.html
	layout string
	//go:embed page.css
	style string
)

type view struct {
	Title, Scope string
	Style        template.CSS
	Verdicts     []verdict
	Notes        list[string]
	Sections     []section
}

type section struct {
	ID, Title, Lead string
	Figures         list[figure]
}

type figure struct {
	Title, Caption string
	Plots          []template.HTML
	Legend         []legendEntry
	Table          *table
	Commands       []string
}

type legendEntry struct {
	Class, Text string // the class picks a swatch in page.css
}

type table struct {
	Title string
	Heads []string
	Rows  list[[]string]
}

// list is the first of some things, and how many more there are.
type list[T any] struct {
	Shown []T
	More  int
}

// firstOf makes only the things that are shown.
func firstOf[From, To any](all []From, most int, convert func(From) To) list[To] {
	l := list[To]{More: max(0, len(all)-most)}
	for _, one := range all[:len(all)-l.More] {
		l.Shown = append(l.Shown, convert(one))
	}
	return l
}

func same[T any](thing T) T { return thing }

// plain shortens users' text, and shows its control characters as escapes.
func plain(text string) string {
	letters := 0
	for at := range text {
		if letters++; letters > mostLetters {
			return format.Printable(text[:at]) + "…"
		}
	}
	return format.Printable(text)
}

// Write writes the page.
func Write(w io.Writer, c Content) error {
	if c.History == nil {
		c.History = history.Analyze(c.Launches, history.Options{})
	}
	curves := curvesOf(c)
	shared := sharedOptions(curves)
	short := shortener(curves, shared)
	// Parsed here, since every rank of every benchmark would pay for a package variable.
	page, err := template.New("page").Funcs(template.FuncMap{"verbatim": plain, "plain": func(text string) string { return plain(short.Replace(text)) }}).Parse(layout)
	if err != nil {
		return err
	}
	v := view{Title: cmp.Or(c.Title, "ginbench report"), Scope: scopeOf(c.Launches, shared), Style: template.CSS(style), Verdicts: verdictsOf(c),
		Notes:    firstOf(notesOf(c), mostItems, same),
		Sections: []section{sizesSection(curves), variantsSection(curves, shared), distributionsSection(curves, c.History), historySection(c.History)}}
	if pairsRun := latestPairsRun(c.Launches); pairsRun != nil {
		v.Sections = slices.Insert(v.Sections, 0, pairsSection(pairsRun))
	}
	v.Sections = slices.DeleteFunc(v.Sections, func(s section) bool { return len(s.Figures.Shown) == 0 })
	return page.Execute(w, v)
}

func scopeOf(launches []*series.Launch, shared schema.Variant) string {
	if len(launches) == 0 {
		return "No launches"
	}
	first, last := history.Date(launches[0].Time), history.Date(launches[len(launches)-1].Time)
	scope := text.Launches(len(launches)) + " · " + strings.Join(slices.Compact([]string{first, last}), " to ") + " UTC"
	if shared != (schema.Variant{}) {
		scope += " · all rows: " + shared.String()
	}
	return scope
}

// notesOf gives each warning of the new launches once, and no note that the comparison has as a problem.
func notesOf(c Content) []string {
	notes := slices.DeleteFunc(slices.Clone(c.Notes), func(note string) bool { return c.Comparison != nil && slices.Contains(c.Comparison.Problems, note) })
	var warnings []string
	counts := map[string]int{}
	for _, l := range c.New {
		for _, warning := range l.Warnings {
			if counts[warning]++; counts[warning] == 1 {
				warnings = append(warnings, warning)
			}
		}
	}
	for _, warning := range warnings {
		notes = append(notes, "Warning in "+text.Count(counts[warning], "new launch", "new launches")+": "+warning)
	}
	return notes
}
