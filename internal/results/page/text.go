package page

import (
	"fmt"
	"strings"

	"github.com/ginbench/ginbench/internal/results/text"
)

type terminal struct{ strings.Builder }

func (d Document) text() string {
	var t terminal
	t.line("", d.Title)
	for _, paragraph := range d.Paragraphs {
		t.line("", paragraph)
	}
	for _, s := range d.Sections {
		t.WriteString("\n")
		if s.Label == "" {
			t.line("", s.Title)
		} else {
			t.line(s.Label+"  ", s.Title)
		}
		if s.Lead != "" {
			t.line("  ", s.Lead)
		}
		for _, table := range s.Tables {
			t.table(table)
		}
		for _, item := range s.Items {
			if item.Label == "" {
				t.line("  - ", item.Text)
			} else {
				t.line(fmt.Sprintf("  %-7s  ", item.Label), item.Text)
			}
		}
	}
	return t.String()
}

// line wraps a paragraph after a lead, and indents the lines that follow.
func (t *terminal) line(lead, paragraph string) {
	lead = text.Printable(lead)
	t.WriteString(text.Wrap(lead, strings.Repeat(" ", max(len(lead), 4)), text.Printable(paragraph)))
}

// Text lays the table out for a terminal.
func (t Table) Text() string {
	var out terminal
	out.table(t)
	return out.String()
}

// cells escapes a table, whose first row is then its head.
func (t Table) cells(escape func(string) string) [][]string {
	cells := make([][]string, 1+len(t.Rows))
	for i, column := range t.Columns {
		cells[0] = append(cells[0], escape(column.Name))
		for j, row := range t.Rows {
			cells[1+j] = append(cells[1+j], escape(row.Cells[i]))
		}
	}
	return cells
}

// table stays within the width by closing the gaps, and then by giving the last cell a line of its own.
func (t *terminal) table(table Table) {
	cells, last := table.cells(text.Printable), len(table.Columns)-1
	gap, total := "  ", 0
	for i, column := range table.Columns {
		width := 0
		for _, row := range cells {
			width = max(width, len(row[i]))
		}
		total += len(gap) + width
		if !column.Numeric {
			width = -width // which aligns left
		}
		for _, row := range cells {
			row[i] = fmt.Sprintf("%*s", width, row[i])
		}
	}
	if total > text.Width {
		gap = " "
	}
	for _, row := range cells {
		line, end := gap+strings.Join(row[:last], gap), gap+strings.TrimRight(row[last], " ")
		if len(line+end) > text.Width {
			line += "\n     "
		}
		t.WriteString(strings.TrimRight(line+end, " \n") + "\n")
	}
}
