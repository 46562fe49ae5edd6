package format

import (
	"strings"
	"testing"

	"github.com/ginbench/ginbench/results"
)

func footingOf(t *testing.T, record *results.Record) string {
	t.Helper()
	var table strings.Builder
	if err := WholeTable(&table, record); err != nil {
		t.Fatal(err)
	}
	_, under, _ := strings.Cut(table.String()[strings.LastIndex(table.String(), "\n  ")+1:], "\n")
	under, _, _ = strings.Cut(under, "# status")
	return under
}

// namedRow is a variant that takes so much longer than the fastest, which takes 10, give or take 1.
func namedRow(name string, bytes int64, extra float64) results.Row {
	median, low, high := 10+extra, extra-1, extra+1
	row := results.Row{Test: "mine", Metric: results.IterationTime, Algorithm: name, Bytes: bytes, TimeUS: results.Times{Median: &median}, Wrong: new(int64)}
	if extra > 0 {
		row.Costs = []results.Cost{{Option: "algorithm", US: extra, LowUS: &low, HighUS: &high, WithoutUS: 10}}
	}
	return row
}

func TestTheFastestOfNamedVariantsIsSaidUnderTheTable(t *testing.T) {
	noInterval, fromCSV := namedRow("b", 8, 10), namedRow("b", 8, 10)
	noInterval.Costs[0].LowUS, noInterval.Costs[0].HighUS, fromCSV.Costs = nil, nil, nil
	a := namedRow("a", 8, 0)
	for want, rows := range map[string][]results.Row{
		"a, with a median 50.0% below that of c":                                             {a, namedRow("b", 8, 30), namedRow("c", 8, 10)},
		"a, with a median 50.0% below that of c, though it cannot be told apart from b":      {a, namedRow("b", 8, 0.5), namedRow("c", 8, 10)},
		"b, with a median 75.0% below that of a at 1K bytes; but a at 8 bytes":               {a, namedRow("b", 8, 10), namedRow("a", 1024, 30), namedRow("b", 1024, 0)},
		"a, with a median 50.0% below that of b at 8 bytes":                                  {a, namedRow("b", 8, 10), namedRow("a", 1024, 0.5), namedRow("b", 1024, 0)},
		"a, with a median 50.0% below that of d, though it cannot be told apart from b or c": {a, namedRow("b", 8, 0.5), namedRow("c", 8, 0.6), namedRow("d", 8, 10)},
		"they cannot be told apart":                                                          {a, namedRow("b", 8, 0.5)},
		"there were too few rounds to tell; raise -n":                                        {a, noInterval},
		"": {a, fromCSV},
	} {
		got := strings.TrimPrefix(footingOf(t, &results.Record{Results: rows}), "# fastest variant: ")
		if strings.TrimSpace(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheFastestAlgorithmIsSaidWithItsSignals(t *testing.T) {
	rows := []results.Row{namedRow("a", 8, 0), namedRow("b", 8, 30), namedRow("a", 8, 10), namedRow("b", 8, 0)}
	for i := range rows {
		rows[i].Variant.Signal = []string{"weak", "strong"}[i/2]
	}
	const want = "a, with a median 75.0% below that of b with weak signals at 8 bytes; but b with strong signals at 8 bytes"
	if got := fastestByName(rows); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAVariantThatWasNotCheckedIsNamed(t *testing.T) {
	for unchecked, name := range []string{"a", "b"} {
		rows := []results.Row{namedRow("a", 8, 0), namedRow("b", 8, 1)}
		rows[unchecked].Wrong = nil
		if got := heading(rows); !strings.Contains(got, "# not checked: "+name+"\n") || strings.Count(got, "not checked") != 1 {
			t.Errorf("%s is not checked, and the heading is\n%s", name, got)
		}
	}
}

func TestCostsAreSaidUnderTheTable(t *testing.T) {
	var record results.Record
	for size := range int64(9) {
		low, high := float64(size)-3.5, float64(size)-1.5
		for _, v := range []results.Variant{{Signal: "weak", Credit: "check"}, {Signal: "weak", Credit: "skip"}, {Signal: "strong", Credit: "check"}} {
			median := 10.0
			if v.Signal == "strong" {
				median += low + 1
			}
			record.Results = append(record.Results, results.Row{Test: "pingpong", Op: "put_signal", Bytes: 8 << size, Variant: v, TimeUS: results.Times{Median: &median},
				TookEffect: map[string]bool{"signal": true, "credit": false}})
		}
		record.Results[len(record.Results)-1].Costs = []results.Cost{{Option: "signal", US: low + 1, LowUS: &low, HighUS: &high, WithoutUS: 10}}
	}
	const inert = "# cost of checking credits over skipping: no effect on this path\n"
	if got, want := footingOf(t, &record), `# cost of strong over weak signals: of 9 sizes, 5 slower, 2 faster, 2 cannot tell
#       8  -2.500 us (-25.0%), 95% interval -3.500 to -1.500
#     128  +1.500 us (+15.0%), 95% interval +0.5000 to +2.500
#      2K  +5.500 us (+55.0%), 95% interval +4.500 to +6.500
`+inert+"# fastest variant: weak signals, with a median 35.5% below the slowest at 2K bytes; but strong signals at 8 bytes\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	record.Results, record.Results[2].Costs = record.Results[:3], []results.Cost{{Option: "signal", US: 1, WithoutUS: 4}}
	if got := footingOf(t, &record); got != "# cost of strong over weak signals: +1.000 us (+25.0%), but too few rounds for an interval\n"+inert+
		"# fastest variant: there were too few rounds to tell; raise -n\n" {
		t.Errorf("got\n%s", got)
	}
	record.Results = record.Results[2:]
	if footingOf(t, &record) != "" {
		t.Error("one variant has a cost")
	}
}
