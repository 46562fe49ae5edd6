package page

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/text"
)

var (
	// markup also matches what GitHub would make a link, a mention, an emoji or a formula of.
	markup     = regexp.MustCompile("[\\\\`*_\\[\\]|~#$@]|:[^ \\\\`*_\\[\\]|~#$@]")
	webHost    = regexp.MustCompile(`((?i)www)\.`)
	listMarker = regexp.MustCompile(`^([0-9]*)([-+.)])( |-|$)`)
	entities   = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
)

func escapeMarkdown(words string) string {
	words = markup.ReplaceAllString(strings.TrimSpace(text.Printable(words)), `\$0`)
	words = webHost.ReplaceAllString(words, `$1\.`)
	return entities.Replace(listMarker.ReplaceAllString(words, `$1\$2$3`))
}

func (d Document) markdown() string {
	blocks := []string{"## " + escapeMarkdown(d.Title)}
	for _, paragraph := range d.Paragraphs {
		blocks = append(blocks, escapeMarkdown(paragraph))
	}
	for _, s := range d.Sections {
		blocks = append(blocks, "### "+text.Words(escapeMarkdown(s.Label), escapeMarkdown(s.Title)))
		if s.Lead != "" {
			blocks = append(blocks, escapeMarkdown(s.Lead))
		}
		for _, table := range s.Tables {
			blocks = append(blocks, table.markdown())
		}
		var list []string
		for _, item := range s.Items {
			list = append(list, "- "+text.Words(escapeMarkdown(item.Label), escapeMarkdown(item.Text)))
		}
		if list != nil {
			blocks = append(blocks, strings.Join(list, "\n"))
		}
	}
	return strings.Join(blocks, "\n\n") + "\n"
}

func (t Table) markdown() string {
	var alignment, lines []string
	for _, column := range t.Columns {
		if column.Numeric {
			alignment = append(alignment, "---:")
		} else {
			alignment = append(alignment, "---")
		}
	}
	for _, row := range slices.Insert(t.cells(escapeMarkdown), 1, alignment) {
		lines = append(lines, "| "+strings.Join(row, " | ")+" |")
	}
	return strings.Join(lines, "\n")
}
