package gpu

import (
	"slices"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/sys/failure"
	"github.com/ginbench/ginbench/results"
)

func TestTheGravestFailuresAreReportedWithTheirKind(t *testing.T) {
	for name, c := range map[string]struct {
		codes     []uint64
		explained []int
		kind      results.FailureKind
	}{
		"none":                        {[]uint64{NoFailure, NoFailure}, nil, ""},
		"stopped":                     {[]uint64{NoFailure, Aborted}, []int{1}, results.FailureOther},
		"waits":                       {[]uint64{WaitSignal, Aborted, WaitQueue}, []int{0, 2}, results.FailureOther},
		"wrong data after many waits": {append(slices.Repeat([]uint64{WaitSignal}, 20), WrongData), []int{20}, results.FailureWrongData},
		"wrong signals":               {[]uint64{Overrun, WrongSignals}, []int{0, 1}, results.FailureWrongData},
		"wrong counter":               {[]uint64{WrongCounter}, []int{0}, results.FailureWrongData},
		"early signal":                {[]uint64{WaitSignal, EarlySignal}, []int{1}, results.FailureWrongData},
	} {
		reports := make([]Outcome, len(c.codes))
		for i, code := range c.codes {
			reports[i].Failure = code
		}
		var explained []int
		err := Failures(reports, func(i int) error {
			explained = append(explained, i)
			return reports[i].Explain(time.Second)
		})
		if !slices.Equal(explained, c.explained) {
			t.Errorf("%s: explained %v, want %v", name, explained, c.explained)
		}
		var kind results.FailureKind
		if err != nil {
			kind = failure.Of(err).Kind
		}
		if kind != c.kind {
			t.Errorf("%s: the kind is %q, want %q", name, kind, c.kind)
		}
	}
}
