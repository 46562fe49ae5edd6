package compare

import (
	"encoding/json"
	"encoding/xml"
	"io"
	"strings"
	"testing"
)

func TestUsersTextStaysText(t *testing.T) {
	const text = "<b>|[x](http://y) `z` @all \x1b[2J\n# ]]>"
	fresh := latencies(32, 33, 32)
	fresh[0].Facts["label "+text] = text + strings.Repeat("long", 80)
	r := Compare([]Baseline{{text, latencies(near25...)}}, fresh, Options{Notes: []string{text, "1. one"}})
	expect(t, r, 3)
	written := map[string]string{}
	for _, format := range Formats {
		var out strings.Builder
		if err := r.Write(&out, format); err != nil || strings.Contains(out.String(), "\x1b") || strings.Contains(out.String(), "\n# ") {
			t.Errorf("%s: %v\n%s", format, err, &out)
		}
		written[format] = out.String()
	}
	for _, live := range []string{"<b>", "[x]", "http://", " `z", " @all", "- 1. one"} {
		if strings.Contains(written["markdown"], live) {
			t.Errorf("%q is live in:\n%s", live, written["markdown"])
		}
	}
	var suites struct {
		Suite struct {
			Failures int `xml:"failures,attr"`
		} `xml:"testsuite"`
	}
	if err := xml.Unmarshal([]byte(written["junit"]), &suites); err != nil || suites.Suite.Failures != 3 {
		t.Errorf("junit: %v, %+v", err, suites)
	}
	var back struct {
		Notes   []string
		Verdict Verdict
	}
	if err := json.Unmarshal([]byte(written["json"]), &back); err != nil || back.Notes[0] != text || back.Verdict != Regression {
		t.Errorf("json: %v, %+v", err, back)
	}
	if r.Write(io.Discard, "yaml") == nil {
		t.Error("an unknown format was accepted")
	}
}

func TestARowsJSONNamesNeverChange(t *testing.T) {
	text, _ := json.Marshal(Row{Verdict: TooLittleEvidence, Interval: &Interval{}, MoreLaunches: &Launches{}})
	const want = `{"baseline":"","test":"","op":"","transport":"","type":"","metric":"","variant":"","bytes":0,"statistic":"","unit":"",` +
		`"higher_is_better":false,"base":{"launches":0,"value":null},"new":{"launches":0,"value":null},"change":null,` +
		`"interval_95":{"low":0,"high":0},"p_value":null,"verdict":"too_little_evidence","more_launches":{"base":0,"new":0}}`
	if string(text) != want {
		t.Errorf("got %s", text)
	}
}
