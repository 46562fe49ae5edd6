package report

import (
	"cmp"
	_ "embed"
	"html/template"
	"io"

	"github.com/ginbench/ginbench/internal/results/compare"
	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/results/history"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
)

// Content is what a page shows.
type Content struct {
	Title      string
	Launches   []*series.Launch // in the order of their times
	Comparison *compare.Result  // may be nil
	History    *history.Result  // if nil, that of Launches with the default options
	Notes      []string
}

// These keep a page small, whatever the store holds. The page says what they leave out.
const (
	mostFigures = 24  // in a section
	mostItems   = 40  // in a list or a table
	mostLetters = 400 // of one piece of users' text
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
	ID, Title, Lead, Empty string
	Figures                list[figure]
}

type figure struct {
	Title, Caption string
	Plots          []template.HTML
	Legend         []legendEntry
	Table          *table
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

func same(text string) string { return text }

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
	// Parsed here, since every rank of every benchmark would pay for a package variable.
	page, err := template.New("page").Funcs(template.FuncMap{"plain": plain}).Parse(layout)
	if err != nil {
		return err
	}
	curves := curvesOf(c)
	v := view{Title: cmp.Or(c.Title, "ginbench report"), Scope: "No launches", Style: template.CSS(style), Verdicts: verdictsOf(c),
		Notes:    firstOf(c.Notes, mostItems, same),
		Sections: []section{sizesSection(curves), variantsSection(curves), distributionsSection(curves, c.History), historySection(c.History)}}
	if pairsRun := latestPairsRun(c.Launches); pairsRun != nil {
		v.Verdicts, v.Sections = append([]verdict{pairsVerdict(pairsRun)}, v.Verdicts...), append([]section{pairsSection(pairsRun)}, v.Sections...)
	}
	if n := len(c.Launches); n > 0 {
		v.Scope = text.Launches(n) + " · " + text.Count(len(curves), "curve", "curves") + " · " + history.Date(c.Launches[0].Time)
		if n > 1 {
			v.Scope += " to " + history.Date(c.Launches[n-1].Time)
		}
		v.Scope += " · times in UTC"
	}
	return page.Execute(w, v)
}
