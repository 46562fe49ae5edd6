package page

import (
	_ "embed"
	"fmt"
	"html/template"
	"image/color"
	"io"

	"github.com/ginbench/ginbench/internal/results/text"
)

// These keep a page small, whatever the document holds. The page says what they leave out.
const (
	maxFigures = 24  // in a section
	maxItems   = 40  // in a list, and findings in a section
	maxRows    = 256 // in a table
	maxLetters = 400 // of a text other than a command
)

var (
	//go:embed page.html
	layout string
	//go:embed page.css
	style string
)

// WriteHTML writes one file that needs no network, and whose Content-Security-Policy forbids that and scripts.
func (d Document) WriteHTML(w io.Writer) error {
	// Parsed here, since every rank of every benchmark would pay for a package variable.
	page, err := template.New("page").Funcs(template.FuncMap{
		"style":    func() template.CSS { return template.CSS(style) },
		"plain":    shorten,
		"whole":    text.Printable,
		"hex":      func(c color.NRGBA) string { return fmt.Sprintf("#%02x%02x%02x", c.R, c.G, c.B) },
		"figures":  first[Figure](maxFigures),
		"findings": first[Section](maxItems),
		"items":    first[Item](maxItems),
		"rows": func(t Table) excerpt[Row] {
			if t.Whole {
				return excerpt[Row]{Shown: t.Rows}
			}
			return first[Row](maxRows)(t.Rows)
		},
	}).Parse(layout)
	if err != nil {
		return err
	}
	return page.Execute(w, d)
}

// excerpt is the first of some things, and how many more there are.
type excerpt[T any] struct {
	Shown []T
	More  int
}

func first[T any](n int) func([]T) excerpt[T] {
	return func(all []T) excerpt[T] { return excerpt[T]{all[:min(len(all), n)], max(0, len(all)-n)} }
}

func shorten(words string) string {
	if letters := []rune(words); len(letters) > maxLetters {
		return text.Printable(string(letters[:maxLetters])) + "…"
	}
	return text.Printable(words)
}
