package run

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/results"
)

// stageLines are what a log gets from a watch that is expected to take so long, and is asked each second until it ends.
func stageLines(leader bool, expected, actual time.Duration) []string {
	var log strings.Builder
	r := newRecorder(Options{Work: &Accept{}, Format: format.Table, Stderr: &log}, "", leader)
	r.planStages([]results.Stage{{Name: results.StageDoctor, ExpectedS: 500}, {Name: results.StageWatch}, {Name: results.StageRails, ExpectedS: 60}})
	r.beginStage(results.StageWatch, expected)
	for passed := time.Second; passed < actual; passed += time.Second {
		r.showStage(r.record.Stages[1].Started.Add(passed))
	}
	return slices.Collect(strings.Lines(log.String()))
}

func TestALogGetsAFewLinesOfAStage(t *testing.T) {
	for _, c := range []struct {
		expected, actual time.Duration
		least, most      int
		first, last      string
	}{
		{20 * time.Second, 20 * time.Second, 1, 1, "stage 2 of 3, watch: about 80 s left", "80 s left"},
		{8 * time.Hour, 8 * time.Hour, 10, 11, "about 8 h 1 min left", " min left"},
		{20 * time.Second, time.Hour, 10, 40, "about 80 s left", "min longer than expected so far, and about 60 s left after it"},
	} {
		lines := stageLines(true, c.expected, c.actual)
		if len(lines) < c.least || len(lines) > c.most {
			t.Fatalf("%d lines: %q", len(lines), lines)
		}
		if !strings.Contains(lines[0], c.first) {
			t.Errorf("the first line is %q", lines[0])
		}
		if last := lines[len(lines)-1]; !strings.Contains(last, c.last) {
			t.Errorf("the last line is %q", last)
		}
	}
	if lines := stageLines(false, time.Minute, time.Minute); lines != nil {
		t.Errorf("another rank says %q", lines)
	}
}

func TestAcceptPrintsAFewWarningsAndRecordsAll(t *testing.T) {
	var log strings.Builder
	r := newRecorder(Options{Work: &Accept{}, Format: format.Table, Stderr: &log}, "", true)
	for rank := range 100 {
		r.Warn(fmt.Sprint("rank ", rank))
	}
	if lines := strings.Count(log.String(), "\n"); lines != briefRemarks+1 {
		t.Errorf("%d lines:\n%s", lines, &log)
	}
	if len(r.record.Warnings) != 100 {
		t.Errorf("the record has %d", len(r.record.Warnings))
	}
}
