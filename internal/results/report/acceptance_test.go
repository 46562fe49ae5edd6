package report

import (
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/results"
)

func TestTheAcceptancePageKeepsUsersTextAsText(t *testing.T) {
	const hostile = `</td><script>`
	rate := 1e9
	record := &results.Record{Command: []string{"ginbench", "it's " + hostile}, Labels: map[string]string{hostile: hostile}, Warnings: []string{hostile},
		Ranks:   []results.Rank{{Host: hostile, Kernel: hostile}, {Host: "n2"}},
		Results: []results.Row{{Pair: &[2]int{0, 1}, BytesPerS: &rate}},
		Checks:  []results.Check{{Name: hostile, Outcome: results.Skip, Reason: hostile}},
		Acceptance: &results.Acceptance{Verdict: results.CannotTell, Summary: hostile, DrainList: hostile, Drain: []results.Drain{{Node: hostile, Reasons: []string{hostile}}},
			Criteria: []results.Criterion{{Name: hostile, Verdict: results.NotJudged, Measured: hostile}}}}
	var page strings.Builder
	if err := WriteAcceptance(&page, record); err != nil {
		t.Fatal(err)
	}
	_, body, _ := strings.Cut(page.String(), "</head>")
	for _, unwanted := range []string{"<script", string(results.Accepted)} {
		if strings.Contains(body, unwanted) {
			t.Errorf("%s is in:\n%s", unwanted, body)
		}
	}
	expectInOrder(t, body, `ginbench &#39;it&#39;\&#39;&#39;s`)
}

func TestAStoredAcceptanceLeadsTheReport(t *testing.T) {
	for _, v := range []results.Verdict{results.Accepted, results.Rejected, results.CannotTell} {
		record := recordOf(0)
		record.Checks = []results.Check{{Name: "node/ports", Outcome: results.Pass}, {Name: "gin/puts", Transport: "tcp", Outcome: results.Pass}}
		record.Acceptance = &results.Acceptance{Verdict: v, Summary: "the reason", Criteria: []results.Criterion{{Name: "the criterion"}}}
		c := Content{Launches: []*series.Launch{launchOf(record)}}
		expectVerdicts(t, c, judged{"acceptance", v}, judged{"checks", results.Accepted}, judged{"doctor", results.Accepted})
		expectInOrder(t, render(t, c), "the reason", "the criterion")
	}
}
