package format

import (
	"bytes"
	"encoding/xml"
	"errors"
	"maps"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/testing/acceptancetest"
	"github.com/ginbench/ginbench/results"
)

func printedAs(t *testing.T, f Format, record *results.Record) string {
	t.Helper()
	var out strings.Builder
	if err := f.Print(&out, record); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func expectLines(t *testing.T, output string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(output) {
			t.Errorf("no %s in:\n%s", pattern, output)
		}
	}
}

func TestTheVerdictEndsOneScreen(t *testing.T) {
	allSlow := acceptancetest.Record(1024, results.Rejected)
	for _, n := range allSlow.Acceptance.Nodes {
		allSlow.Acceptance.Drain = append(allSlow.Acceptance.Drain, results.Drain{Node: n.Node, Reasons: []string{n.Host + " is slow"}})
	}
	allSlow.Acceptance.Drain, allSlow.Acceptance.DrainList = allSlow.Acceptance.Drain[1:], "dgx[0001-1024]"
	misnamed := acceptancetest.Record(2, results.Rejected)
	misnamed.Acceptance.Drain[0].Node, misnamed.Acceptance.DrainList = "n[1-3],x y", ""
	for ending, record := range map[string]*results.Record{
		`\naccepted: .*\n\z`: acceptancetest.Record(128, results.Accepted),
		`^not covered on dgx\[0001-0128\]: mlx5_7\n\ncannot tell: .*\n\z`:        acceptancetest.Record(128, results.CannotTell),
		`\n\nTo be drained, .*: "n\[1-3\],x y"\nrejected: .*\n\z`:                misnamed,
		`^and 1016 more.*\n\nnodes to drain: dgx\[0001-1024\]\nrejected: .*\n\z`: allSlow,
	} {
		screen := printedAs(t, Verdict, record)
		expectLines(t, screen, ending, `all_reduce at 1G +366.0 +380.0 +96% +NVLink$`)
		if lines := strings.Count(screen, "\n"); lines > 24 {
			t.Errorf("%d lines:\n%s", lines, screen)
		}
	}
	expectLines(t, printedAs(t, Table, allSlow), "^dgx1024: dgx1024 is slow$", "^not judged +Speed of alltoall", `^rejected: .*\n\n\z`)
}

func TestJUnitAndPrometheusHaveTheVerdictAndEachNode(t *testing.T) {
	released := func(drained string) *results.Record {
		record := acceptancetest.Record(2, results.Rejected)
		record.Acceptance.Nodes, record.Acceptance.Drain[0].Node = nil, drained
		return record
	}
	advised, broken := acceptancetest.Record(2, results.Accepted), acceptancetest.Record(2, results.Rejected)
	advised.Checks, broken.Status = []results.Check{{Name: "node/governor", Outcome: results.Fail}}, results.Failed
	type verdicts = map[string]results.Verdict
	for name, c := range map[string]struct {
		record *results.Record
		nodes  verdicts
	}{
		"accepted, with advice":       {advised, verdicts{"dgx0001": results.Accepted, "dgx0002": results.Accepted}},
		"rejected, and broken off":    {broken, verdicts{"dgx0001": results.Accepted, "dgx0002": results.Rejected}},
		"cannot tell":                 {acceptancetest.Record(2, results.CannotTell), verdicts{"dgx0001": results.CannotTell, "dgx0002": results.CannotTell}},
		"released":                    {released("dgx0002"), verdicts{"dgx0001": results.CannotTell, "dgx0002": results.Rejected}},
		"released, with Slurm's name": {released("node2"), verdicts{"node2": results.Rejected}},
	} {
		t.Run(name, func(t *testing.T) {
			var tests bytes.Buffer
			var suite struct {
				Cases []struct {
					Class   string    `xml:"classname,attr"`
					Name    string    `xml:"name,attr"`
					Failure *struct{} `xml:"failure"`
					Error   *struct{} `xml:"error"`
				} `xml:"testsuite>testcase"`
			}
			if err := errors.Join(TestCases(&tests, c.record), xml.Unmarshal(tests.Bytes(), &suite)); err != nil {
				t.Fatal(err)
			}
			got := map[string]verdicts{"accept": {}, "accept.criteria": {}, "accept.nodes": {}}
			for _, test := range suite.Cases {
				v := results.Accepted
				if test.Failure != nil {
					v = results.Rejected
				} else if test.Error != nil {
					v = results.CannotTell
				}
				got[test.Class][test.Name] = v
			}
			whole := c.record.Acceptance.Verdict
			if got["accept"]["the verdict"] != whole {
				t.Errorf("JUnit has %v", got["accept"])
			}
			if !maps.Equal(got["accept.nodes"], c.nodes) {
				t.Errorf("JUnit has %v", got["accept.nodes"])
			}
			gauges, digit := printedAs(t, Format{WriteAll: Prometheus}, c.record), map[bool]string{false: "0$", true: "1$"}
			expectLines(t, gauges, `^ginbench_acceptance{verdict="`+string(whole)+`"} 1$`, "^ginbench_launch_ok "+digit[whole == results.Accepted])
			for host, v := range c.nodes {
				expectLines(t, gauges, `^ginbench_node_drain{host="`+host+`"} `+digit[v == results.Rejected], `^ginbench_node_accepted{host="`+host+`"} `+digit[v == results.Accepted])
			}
			if n := strings.Count(gauges, "\nginbench_node_drain{"); n != len(c.nodes) {
				t.Errorf("Prometheus has %d nodes", n)
			}
		})
	}
}

// linkedTwice has a sound link between each two ranks, and between the first two also one that was slow at times and a slow one.
func linkedTwice(ranks int) *results.Record {
	record := acceptancetest.Record(2, results.Rejected)
	record.Ranks = record.Ranks[:ranks]
	add := func(a, b int, nic string, rate float64) *results.Row {
		us := 2.0
		record.Results = append(record.Results, results.Row{Test: "pairs", Pair: &[2]int{a, b}, BytesPerS: &rate, TimeUS: results.Times{Median: &us},
			Link: &results.Link{NICs: [2]string{nic, nic}}})
		return &record.Results[len(record.Results)-1]
	}
	flapping := add(0, 1, "mlx5_3", 49e9)
	flapping.Suspect, flapping.Link.Incidents = true, record.Suspects[0].Incidents
	add(0, 1, "mlx5_1", 40e9)
	record.Suspects[0].Incidents = append(record.Suspects[0].Incidents, results.Incident{Kind: results.IncidentDown, From: record.Finished, To: record.Finished.Add(24 * time.Hour)})
	for b := range ranks {
		for a := range b {
			add(a, b, "mlx5_0", 48e9)
		}
	}
	add(1, 2, "mlx5_1", 48e9).Link.TooNoisy = true
	return record
}

func TestSeveralLinksOfTwoRanksAndTheirTimes(t *testing.T) {
	const when = "slow at 96.0 Gb/s, 3 times from 2027-01-01 12:00:20 to 12:01:00 UTC"
	expectLines(t, printedAs(t, Table, linkedTwice(3)), `^ +1 +40.00\* +- +48.00\?$`, "^#   "+when+"\n#   down from 2027-01-01 12:03:00 to 2027-01-02 12:03:00 UTC$")
	expectLines(t, printedAs(t, Table, linkedTwice(12)), `worst are:\n +49.00\*  rank 0 .* to rank 1 .*, through mlx5_3$`)
	expectLines(t, printedAs(t, Format{WriteAll: CSV}, linkedTwice(3)), ",nics,incidents,verdict$", `,mlx5_3 mlx5_3,"`+when+`",rejected$`, ",mlx5_1 mlx5_1,,rejected$")
	expectLines(t, printedAs(t, Format{WriteAll: Prometheus}, linkedTwice(3)), `^ginbench_incident_timestamp_seconds{suspect="nic",hosts="dgx0002",nic="mlx5_3",kind="slow"} 1.79880486e\+09$`)
}

func TestBenchFailsWhateverTheVerdictRejects(t *testing.T) {
	record := linkedTwice(3)
	expectLines(t, printedAs(t, Format{Write: Bench}, record), `\A--- FAIL: `+record.Acceptance.Summary)
	record.Acceptance = nil // as from pairs
	expectLines(t, printedAs(t, Format{Write: Bench}, record), `\A--- FAIL: 1 suspect`)
}
