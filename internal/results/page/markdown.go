package page

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/list"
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
	blocks := append([]string{"## " + escapeMarkdown(d.Title)}, list.Map(d.Paragraphs, escapeMarkdown)...)
	for _, s := range d.Sections {
		blocks = append(blocks, "### "+text.Words(escapeMarkdown(s.Label), escapeMarkdown(s.Title)))
		if s.Lead != "" {
			blocks = append(blocks, escapeMarkdown(s.Lead))
		}
		blocks = append(blocks, list.Map(s.Tables, Table.markdown)...)
		if len(s.Items) > 0 {
			blocks = append(blocks, strings.Join(list.Map(s.Items, Item.markdown), "\n"))
		}
	}
	return strings.Join(blocks, "\n\n") + "\n"
}

func (i Item) markdown() string {
	return "- " + text.Words(escapeMarkdown(i.Label), escapeMarkdown(i.Text))
}

func (t Table) markdown() string {
	alignment := list.Map(t.Columns, func(c Column) string { return "---" + text.If(c.Numeric, ":") })
	rows := slices.Insert(t.cells(escapeMarkdown), 1, alignment)
	return strings.Join(list.Map(rows, func(row []string) string { return "| " + strings.Join(row, " | ") + " |" }), "\n")
}
