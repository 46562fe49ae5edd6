// Package page prints a document as text, Markdown, HTML or JUnit.
//
// A document's strings are plain text, and may be a user's. Each printer escapes all of them, and shows control
// characters as escapes. Printers only lay out: every verdict comes with the document.
package page

import (
	"encoding/json"
	"fmt"
	"html/template"
	"image/color"
	"io"
	"slices"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/results"
)

// Document is a result laid out for people.
type Document struct {
	Title      string
	Paragraphs []string
	Sections   []Section
	// JUnit prints these instead of the sections.
	Suite string
	Cases []Case
}

// Section is a part of a document, or a finding within one.
type Section struct {
	ID      string          // for links, in HTML
	Verdict results.Verdict // if it has one, HTML lists the section at the top, with its Lead
	Label   string          // a few words before the title
	Title   string
	Lead    string
	Tables  []Table
	Items   []Item
	// Only HTML shows the rest.
	Grid     *Grid     // above the tables
	Parts    []Section // each under a heading of its own
	Findings []Section
	Commands []string
	Figures  []Figure
}

// HasBody reports whether there is more to show than the title and the lead.
func (s Section) HasBody() bool {
	return s.Grid != nil || len(s.Parts)+len(s.Findings)+len(s.Tables)+len(s.Items)+len(s.Figures) > 0
}

// Item is an entry of a list. One without a label has a bullet.
type Item struct{ Label, Text string }

// List makes items without labels.
func List(texts ...string) []Item {
	return list.Map(texts, func(text string) Item { return Item{Text: text} })
}

// Table has a cell for each column in each row.
type Table struct {
	Title   string // in HTML
	Folded  bool   // until the reader opens it, in HTML
	Whole   bool   // however long it is, and its cells are, in HTML
	Columns []Column
	Rows    []Row
}

// Column is the head of one.
type Column struct {
	Name    string
	Numeric bool // which aligns it right
}

// Words makes columns that are aligned left.
func Words(names ...string) []Column { return columns(names, false) }

// Numbers makes columns that are aligned right.
func Numbers(names ...string) []Column { return columns(names, true) }

func columns(names []string, numeric bool) []Column {
	return list.Map(names, func(name string) Column { return Column{name, numeric} })
}

// Row is a line of a table. In HTML, a verdict colours its first cell.
type Row struct {
	Cells   []string
	Verdict results.Verdict
}

// Add appends a row that has only cells.
func (t *Table) Add(cells ...string) { t.Rows = append(t.Rows, Row{Cells: cells}) }

// WithoutEmptyColumns reuses the table's memory.
func (t Table) WithoutEmptyColumns() Table {
	for i := len(t.Columns) - 1; i >= 0; i-- {
		if !slices.ContainsFunc(t.Rows, func(r Row) bool { return r.Cells[i] != "" }) {
			t.Columns = slices.Delete(t.Columns, i, i+1)
			for j := range t.Rows {
				t.Rows[j].Cells = slices.Delete(t.Rows[j].Cells, i, i+1)
			}
		}
	}
	return t
}

// Figure is one or more plots, and what explains them.
type Figure struct {
	Title, Caption string
	Plots          []Plot
	Legend         []Key
	Tables         []Table
	Commands       []string
}

// Plot is drawn only if the page has room for it. It is not escaped, so it must hold no text of a user's.
type Plot interface{ SVG() template.HTML }

// Key is an entry of a legend.
type Key struct {
	Mark   Mark
	Colour color.NRGBA
	Text   string
}

// Mark is the shape of a key.
type Mark string

// The marks. A cut is an upright dashed line.
const (
	Area Mark = "area"
	Line Mark = "line"
	Dash Mark = "dash"
	Dot  Mark = "dot"
	Cut  Mark = "cut"
)

// Format is a way to print a result.
type Format string

// The formats, by the names that --format has for them.
const (
	Text     Format = "table"
	Markdown Format = "markdown"
	JSON     Format = "json"
	JUnit    Format = "junit"
)

// Result is what an analysis found. It is its own JSON.
type Result interface{ Document() Document }

// Write prints a result.
func Write(w io.Writer, format Format, r Result) (err error) {
	switch format {
	case Text:
		_, err = io.WriteString(w, r.Document().text())
	case Markdown:
		_, err = io.WriteString(w, r.Document().markdown())
	case JUnit:
		d := r.Document()
		err = WriteJUnit(w, d.Suite, d.text(), d.Cases)
	case JSON:
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(r)
	default:
		err = fmt.Errorf("there is no format %q", format)
	}
	return err
}
