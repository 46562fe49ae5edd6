package compare

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/results/text"
)

type terminal struct{ *strings.Builder }

func (t terminal) title(text string)     { t.wrap("", text) }
func (t terminal) paragraph(text string) { t.wrap("", text) }

func (t terminal) heading(text string) {
	t.WriteString("\n")
	t.wrap("", text)
}

func (t terminal) list(items []string) {
	for _, item := range items {
		t.wrap("  - ", item)
	}
}

func (t terminal) wrap(lead, line string) {
	t.WriteString(text.Wrap(lead, "    ", format.Printable(line)))
}

// table aligns all columns right but the last. It closes the gaps, and then drops the last column to a
// line of its own, to stay within the width.
func (t terminal) table(cells [][]string) {
	last := len(cells[0]) - 1
	widths, total := make([]int, last+1), 0
	for column := range widths {
		for _, row := range cells {
			widths[column] = max(widths[column], len(row[column]))
		}
		total += widths[column]
	}
	gap := "  "
	if total+len(gap)*len(widths) > text.Width {
		gap = " "
	}
	for _, row := range cells {
		line := ""
		for column, cell := range row[:last] {
			line += gap + strings.Repeat(" ", widths[column]-len(cell)) + cell
		}
		if len(line+gap+row[last]) > text.Width {
			line += "\n     "
		}
		t.WriteString(line + gap + row[last] + "\n")
	}
}

type markdown struct{ *strings.Builder }

var (
	// markup also matches what GitHub would make a link, a mention, an emoji or a formula of.
	markup     = regexp.MustCompile("[\\\\`*_\\[\\]|~#$@]|:[^ \\\\`*_\\[\\]|~#$@]|(?i:www)\\.")
	listMarker = regexp.MustCompile(`^([0-9]*)([-+.)])( |-|$)`)
	entities   = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
)

func escapeMarkdown(text string) string {
	text = markup.ReplaceAllStringFunc(strings.TrimSpace(format.Printable(text)), func(found string) string {
		if www, isHost := strings.CutSuffix(found, "."); isHost && len(www) == 3 {
			return www + `\.`
		}
		return `\` + found
	})
	return entities.Replace(listMarker.ReplaceAllString(text, `$1\$2$3`))
}

func (m markdown) title(text string)     { m.WriteString("## " + escapeMarkdown(text) + "\n") }
func (m markdown) heading(text string)   { m.WriteString("\n### " + escapeMarkdown(text) + "\n") }
func (m markdown) paragraph(text string) { m.WriteString("\n" + escapeMarkdown(text) + "\n") }

func (m markdown) list(items []string) {
	m.WriteString("\n")
	for _, item := range items {
		m.WriteString("- " + escapeMarkdown(item) + "\n")
	}
}

func (m markdown) table(cells [][]string) {
	alignment := append(slices.Repeat([]string{"---:"}, len(cells[0])-1), "---")
	m.WriteString("\n")
	for i, row := range cells {
		for _, cell := range row {
			m.WriteString("| " + escapeMarkdown(cell) + " ")
		}
		if m.WriteString("|\n"); i == 0 {
			m.WriteString("| " + strings.Join(alignment, " | ") + " |\n")
		}
	}
}
