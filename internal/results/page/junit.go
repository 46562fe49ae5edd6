package page

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"

	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

// Case is a test that a CI server can follow from night to night, so its class and name hold no figures.
type Case struct {
	Class, Name string
	Verdict     results.Verdict
	Reason      string // shown unless it is accepted
	Output      string
	Seconds     float64
}

type junitMessage struct {
	Text string `xml:"message,attr"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Seconds string        `xml:"time,attr"`
	Failure *junitMessage `xml:"failure"`
	Error   *junitMessage `xml:"error"`
	Skipped *junitMessage `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Seconds  string      `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
}

// WriteJUnit writes one suite. screen, if there is one, is laid out already and becomes the first case's output.
func WriteJUnit(w io.Writer, name, screen string, cases []Case) error {
	suite, seconds := junitSuite{Name: name, Tests: len(cases)}, 0.0
	for _, c := range cases {
		test := junitCase{Class: text.Printable(c.Class), Name: text.Printable(c.Name), Seconds: fmt.Sprintf("%.3f", c.Seconds),
			Output: cmp.Or(screen, text.Printable(c.Output))}
		switch reason := text.Printable(c.Reason); c.Verdict {
		case results.Accepted:
		case results.Rejected:
			test.Failure, suite.Failures = &junitMessage{reason}, suite.Failures+1
		case results.NotJudged:
			test.Skipped, suite.Skipped = &junitMessage{reason}, suite.Skipped+1
		default: // an error, since CI servers show a skipped case as green
			test.Error, suite.Errors = &junitMessage{"cannot tell: " + reason}, suite.Errors+1
		}
		suite.Cases = append(suite.Cases, test)
		screen, seconds = "", seconds+c.Seconds
	}
	suite.Seconds = fmt.Sprintf("%.3f", seconds)
	out, err := xml.MarshalIndent(struct {
		XMLName xml.Name   `xml:"testsuites"`
		Suite   junitSuite `xml:"testsuite"`
	}{Suite: suite}, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+string(out)+"\n")
	}
	return err
}
