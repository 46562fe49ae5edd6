package format

import (
	"bytes"
	"encoding/xml"
	"errors"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/results"
)

func TestOnlyAPassIsGreenInJUnitAndPrometheus(t *testing.T) {
	type counts struct {
		Failures int `xml:"failures,attr"`
		Errors   int `xml:"errors,attr"`
	}
	passed, skipped := results.Check{Name: "gin/puts", Transport: "shm", Outcome: results.Pass}, results.Check{Name: "gin/gets", Transport: "shm", Outcome: results.Skip}
	for name, c := range map[string]struct {
		record results.Record
		want   counts
	}{
		"a check passed":       {results.Record{Checks: []results.Check{passed, skipped}}, counts{}},
		"no check ran":         {results.Record{Checks: []results.Check{skipped}}, counts{Errors: 1}},
		"hosts are only alike": {results.Record{Checks: []results.Check{{Name: "hosts/kernel", Outcome: results.Pass}}}, counts{Errors: 1}},
		"a single pair":        {results.Record{Ranks: make([]results.Rank, 2), Results: []results.Row{{Test: "pairs", Pair: &[2]int{0, 1}}}}, counts{Errors: 1}},
		"accept cannot tell":   {results.Record{Checks: []results.Check{passed}, Acceptance: &results.Acceptance{Verdict: results.CannotTell}}, counts{Errors: 1}},
		"accept rejects":       {results.Record{Checks: []results.Check{passed}, Acceptance: &results.Acceptance{Verdict: results.Rejected}}, counts{Failures: 1}},
	} {
		c.record.Status = results.OK
		var tests, gauges bytes.Buffer
		var got struct {
			Suite counts `xml:"testsuite"`
		}
		if err := errors.Join(JUnit(&tests, &c.record), xml.Unmarshal(tests.Bytes(), &got), Prometheus(&gauges, &c.record)); err != nil {
			t.Fatal(err)
		}
		if got.Suite != c.want {
			t.Errorf("%s: JUnit has %+v", name, got.Suite)
		}
		if green := strings.Contains(gauges.String(), "\nginbench_launch_ok 1\n"); green != (c.want == counts{}) {
			t.Errorf("%s:\n%s", name, &gauges)
		}
	}
}
