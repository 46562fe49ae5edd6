// Package junit writes the XML that CI servers show as test results.
package junit

import (
	"encoding/xml"
	"io"
	"strconv"

	"github.com/ginbench/ginbench/results"
)

// Case is one test. At most one of Failure, Error and Skipped is set.
type Case struct {
	Class   string   `xml:"classname,attr"`
	Name    string   `xml:"name,attr"`
	Seconds Seconds  `xml:"time,attr"`
	Failure *Message `xml:"failure"`
	Error   *Message `xml:"error"`
	Skipped *Message `xml:"skipped"`
	Output  string   `xml:"system-out,omitempty"`
}

// Conclude gives the case its verdict. "Cannot tell" is an error, since CI servers show a skipped case as green.
func (c *Case) Conclude(v results.Verdict, reason string) {
	switch v {
	case results.Accepted:
	case results.Rejected:
		c.Failure = &Message{reason}
	case results.NotJudged:
		c.Skipped = &Message{reason}
	default:
		c.Error = &Message{"cannot tell: " + reason}
	}
}

// Message says why.
type Message struct {
	Text string `xml:"message,attr"`
}

// Seconds is written without an exponent, which the schema does not allow.
type Seconds float64

// MarshalText implements encoding.TextMarshaler.
func (s Seconds) MarshalText() ([]byte, error) {
	return strconv.AppendFloat(nil, float64(s), 'f', 3, 64), nil
}

type suite struct {
	Name     string  `xml:"name,attr"`
	Tests    int     `xml:"tests,attr"`
	Failures int     `xml:"failures,attr"`
	Errors   int     `xml:"errors,attr"`
	Skipped  int     `xml:"skipped,attr"`
	Seconds  Seconds `xml:"time,attr"`
	Cases    []Case  `xml:"testcase"`
}

// Write writes one suite.
func Write(w io.Writer, name string, cases []Case) error {
	s := suite{Name: name, Tests: len(cases), Cases: cases}
	for _, c := range cases {
		s.Seconds += c.Seconds
		switch {
		case c.Failure != nil:
			s.Failures++
		case c.Error != nil:
			s.Errors++
		case c.Skipped != nil:
			s.Skipped++
		}
	}
	text, err := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"testsuites"`
		Suite   suite    `xml:"testsuite"`
	}{Suite: s}, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+string(text)+"\n")
	}
	return err
}
