package page

import (
	"encoding/xml"
	"io"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/results"
)

type fixed Document

func (f fixed) Document() Document { return Document(f) }

func printed(t *testing.T, format Format, d Document) string {
	t.Helper()
	var out strings.Builder
	if err := Write(&out, format, fixed(d)); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func html(t *testing.T, d Document) string {
	t.Helper()
	var out strings.Builder
	if err := d.WriteHTML(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// everywhere has one text in every place that takes any.
func everywhere(text string) Document {
	tables := []Table{{Title: text, Columns: Words(text, text), Rows: []Row{{Cells: []string{text, text}, Verdict: `"><s>`}}}}
	s := Section{ID: `"><s>`, Label: text, Title: text, Lead: text, Tables: tables, Items: []Item{{text, text}, {"", text}}, Commands: []string{text},
		Figures: []Figure{{Title: text, Caption: text, Legend: []Key{{Text: text}}, Tables: tables, Commands: []string{text}}}}
	judged := s
	judged.Verdict, judged.Findings = `"><s>`, []Section{s}
	c := Case{Class: text, Name: text, Verdict: results.Rejected, Reason: text, Output: text}
	return Document{Title: text, Paragraphs: []string{text}, Sections: []Section{s, judged}, Cases: []Case{c, c}}
}

func TestUsersTextStaysText(t *testing.T) {
	d := everywhere("<s>|[x](http://y) www.z `z` @all \x1b[2J\n# ]]>")
	d.Sections[0].Items = append(d.Sections[0].Items, Item{Text: "1. one"})
	for name, c := range map[string]struct {
		output string
		live   []string
	}{
		"text":     {printed(t, Text, d), []string{"\x1b", "\n# "}},
		"markdown": {printed(t, Markdown, d), []string{"\x1b", "\n# ", "<s>", "[x]", "http://", "www.", " `z", " @all", "- 1. one"}},
		"junit":    {printed(t, JUnit, d), []string{"\x1b", "<s>", "]]>"}},
		"html":     {html(t, d), []string{"\x1b", "<s>"}},
	} {
		for _, live := range c.live {
			if strings.Contains(c.output, live) {
				t.Errorf("%q is live in %s:\n%s", live, name, c.output)
			}
		}
	}
}

func TestOnlyAnAcceptedCasePasses(t *testing.T) {
	type counts struct {
		Tests    int `xml:"tests,attr"`
		Failures int `xml:"failures,attr"`
		Errors   int `xml:"errors,attr"`
	}
	var got struct {
		Suite counts `xml:"testsuite"`
	}
	d := Document{Cases: []Case{{Verdict: results.Accepted}, {Verdict: results.Rejected}, {Verdict: results.CannotTell}, {}}}
	if err := xml.Unmarshal([]byte(printed(t, JUnit, d)), &got); err != nil {
		t.Fatal(err)
	}
	if want := (counts{Tests: 4, Failures: 1, Errors: 2}); got.Suite != want {
		t.Errorf("got %+v, want %+v", got.Suite, want)
	}
}

func TestAPageCountsWhatItLeavesOutAndCutsNoCommand(t *testing.T) {
	long := strings.Repeat("x", 2*maxLetters)
	page := html(t, Document{Sections: []Section{{Items: make([]Item, maxItems+7), Commands: []string{long}}}})
	for _, want := range []string{"7 more left out", long} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %.20q", want)
		}
	}
}

func TestAnUnknownFormatIsRefused(t *testing.T) {
	if Write(io.Discard, "yaml", fixed{}) == nil {
		t.Error("no error")
	}
}
