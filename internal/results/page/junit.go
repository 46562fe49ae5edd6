package page

import (
	"io"

	"github.com/ginbench/ginbench/internal/results/junit"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

// Case is a test that a CI server can follow from night to night, so its class and name hold no figures.
type Case struct {
	Class, Name string
	Verdict     results.Verdict
	Reason      string // shown unless it is accepted
	Output      string // the first case has the whole document instead
}

func (d Document) writeJUnit(w io.Writer) error {
	var cases []junit.Case
	for i, c := range d.Cases {
		test := junit.Case{Class: text.Printable(c.Class), Name: text.Printable(c.Name), Output: text.Printable(c.Output)}
		if i == 0 {
			test.Output = d.text()
		}
		test.Conclude(c.Verdict, text.Printable(c.Reason))
		cases = append(cases, test)
	}
	return junit.Write(w, d.Suite, cases)
}
