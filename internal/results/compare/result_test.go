package compare

import (
	"encoding/json"
	"testing"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/results"
)

func TestARowWithoutABaselineIsNoPass(t *testing.T) {
	r := against(latencies(near25...), sweeps(results.HalfRoundTrip, 4, near25...))
	expect(t, r, 4, "1 new row has no baseline")
	if r.Unjudged != 1 {
		t.Errorf("%d rows are unjudged, want 1", r.Unjudged)
	}
	if r.Verdict() != results.CannotTell {
		t.Errorf("the verdict is %s", r.Verdict())
	}
}

func TestSentencesUseTheNamesThatTheyAreGiven(t *testing.T) {
	rows := func(us float64) []results.Row {
		row := pingRow("tcp", us)
		row.Engine = "queue"
		return []results.Row{row}
	}
	base, fresh := recorded(0, near25, rows), recorded(10, scaled(2, near25...), rows)
	fresh[0].Status, fresh[0].File = results.Failed, "store/19700101T000010Z-"+fresh[0].ID+".json"
	r := Compare([]Baseline{{"base", base}}, fresh, Options{Names: series.ShortNames(base)})
	expect(t, r, 1, "new launch 1970-01-01 00:00:10 (failed)", "regression: pingpong on tcp, 8 bytes")
}

func TestARowsJSONNamesNeverChange(t *testing.T) {
	text, _ := json.Marshal(Row{Outcome: TooLittleEvidence, Interval: &Interval{}, MoreLaunches: &Launches{}})
	const want = `{"baseline":"","test":"","op":"","transport":"","type":"","metric":"","variant":"","bytes":0,"statistic":"","unit":"",` +
		`"higher_is_better":false,"base":{"launches":0,"value":null},"new":{"launches":0,"value":null},"change":null,` +
		`"interval_95":{"low":0,"high":0},"p_value":null,"verdict":"too_little_evidence","more_launches":{"base":0,"new":0}}`
	if string(text) != want {
		t.Errorf("got %s", text)
	}
}
