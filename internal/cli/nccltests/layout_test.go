package nccltests

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/results/ingest"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/store"
	"github.com/ginbench/ginbench/internal/results/verdict"
	"github.com/ginbench/ginbench/results"
)

// splitRecord has three groups of two ranks, of which group 1 is slow.
func splitRecord() *results.Record {
	record := &results.Record{FormatVersion: 1, Status: results.OK}
	for rank := range 6 {
		colour := rank % 3
		record.Ranks = append(record.Ranks, results.Rank{Rank: rank, Host: fmt.Sprint("n", rank/2), Group: &colour})
	}
	for _, bytes := range []int64{12000, 24000} {
		for _, inPlace := range []bool{false, true} {
			for colour, us := range []float64{2, 8, 2} {
				rate := float64(bytes) / us * 1e6
				record.Results = append(record.Results, results.Row{Test: "all_reduce", Transport: "shm", Bytes: bytes, InPlace: inPlace, Group: &colour,
					Options: results.Options{Split: "MOD 3"}, Metric: results.SlowestRank, TimeUS: results.Times{Mean: &us},
					RankMeanUS: []float64{us / 2, us}, CPUMeanUS: &us, BytesPerS: &rate, BusBytesPerS: &rate})
			}
		}
	}
	record.SlowestGroup = verdict.SlowestGroup(record)
	return record
}

func TestTheNCCLLayoutReducesOverAllGroups(t *testing.T) {
	record := splitRecord()
	for average, want := range map[Average]string{RankZero: "1.00 12.00", MeanOfRanks: "3.00 4.00", FastestRank: "1.00 12.00", SlowestRank: "8.00 1.50"} {
		var text strings.Builder
		err := (&Settings{Average: average}).Live(&text, nil, nil).Add(record.Results[:6])
		if fields := strings.Fields(text.String()); err != nil || len(fields) != 13 || fields[5]+" "+fields[7] != want {
			t.Errorf("-a %d gave %q, %v; want %s", average, &text, err, want)
		}
	}
	for least, passes := range map[float64]bool{6.6: true, 6.7: false} { // the mean is 6 GB/s
		if err := (&Settings{Average: MeanOfRanks, MinBusGBs: least}).CheckBandwidth(record.Results); (err == nil) != passes {
			t.Errorf("a least bandwidth of %g gave %v", least, err)
		}
	}
}

func TestTheCPUTimeIsThatOfTheSlowestGroup(t *testing.T) {
	var text strings.Builder
	err := (&Settings{CPUTime: true}).Live(&text, nil, nil).Add(splitRecord().Results[:6])
	if fields := strings.Fields(text.String()); err != nil || fields[5] != "8.00" {
		t.Errorf("got %q, %v; want a time of 8.00", &text, err)
	}
}

func TestTheGPUsOfAThreadCountAsTheirSlowest(t *testing.T) {
	for average, want := range map[Average]string{RankZero: "2.00 6.00", MeanOfRanks: "4.00 3.00", FastestRank: "2.00 6.00", SlowestRank: "8.00 1.50"} {
		var text strings.Builder
		err := (&Settings{Average: average, GPUs: 2}).Live(&text, nil, nil).Add(splitRecord().Results[:6])
		if fields := strings.Fields(text.String()); err != nil || fields[5]+" "+fields[7] != want {
			t.Errorf("-g 2 -a %d gave %q, %v; want %s", average, &text, err, want)
		}
	}
}

func TestEveryLayoutKeepsGroupsApart(t *testing.T) {
	record := splitRecord()
	if points := series.Digest(record, "").Points; len(points) != len(record.Results) || fits(record) != nil {
		t.Errorf("%d rows have %d keys; %v", len(record.Results), len(points), fits(record))
	}
	for want, f := range map[string]format.Format{
		`(?s)24000 +1 +in .*# slowest: group 1, with a mean time 4.00 times that of the other groups; ranks 1,4 on n0, n2\n`: format.Table,
		`(?s),group,split.*,2,MOD 3`: {WriteAll: format.CSV},
		`(?s)Rank  4 Group  1 .*\n +12000 [^\n]*\n +24000 [^\n]*\n# Out of bounds`: Format,
		`variant=in_place,group_2_of_MOD_3/`:                                       {Write: format.Bench},
	} {
		var text strings.Builder
		if err := f.Print(&text, record); err != nil {
			t.Fatal(err)
		}
		if !regexp.MustCompile(want).MatchString(text.String()) {
			t.Errorf("no match for %s in:\n%s", want, &text)
		}
	}
}

func TestTheLayoutReadsBackAsGinbenchs(t *testing.T) {
	mean, p99, rate, root := 1.23, 3.0, 830e6, 1
	row := results.Row{Test: "reduce", Op: "sum", Type: "float", Root: &root, Bytes: 1024, Metric: results.SlowestRank,
		TimeUS: results.Times{Mean: &mean, Min: &mean, P99: &p99, Max: &p99}, BytesPerS: &rate, BusBytesPerS: &rate, Finished: time.Now()}
	inPlace := row
	inPlace.InPlace = true
	record := &results.Record{Status: results.OK, Launcher: "local", Build: results.Build{Version: "v1"},
		Ranks: []results.Rank{{Host: "n1", CPUs: []int{0}}, {Rank: 1, Host: "n1", CPUs: []int{1}}}}
	var text strings.Builder
	table := (&Settings{Program: "reduce_perf", Average: SlowestRank, PerIteration: true, Timestamps: true}).Live(&text, nil, nil)
	if err := errors.Join(table.Begin(record, "shm"), table.Add([]results.Row{row, inPlace}), table.End(record)); err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "log")
	if err := os.WriteFile(file, []byte(text.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	launches, _, err := store.Load(file)
	if err != nil {
		t.Fatal(err)
	}
	if launch := launches[0]; launch.Source.Tool != "ginbench" {
		t.Errorf("the tool is %s", launch.Source.Tool)
	}
	point := launches[0].Points[1]
	if got, want := point.Key().String(), "reduce sum float on shm, 2 ranks (average_3, in place, root 1), 1K bytes"; got != want {
		t.Errorf("the key is %q, want %q", got, want)
	}
	if got, want := [3]float64{point.Mean, point.P99, point.BytesPerS}, [3]float64{mean, p99, rate}; got != want {
		t.Errorf("the figures are %v, want %v", got, want)
	}
}

func TestAnImportKeepsItsSettingsInTheLayout(t *testing.T) {
	const figures = `{"time":4,"alg_bw":2,"bus_bw":2}`
	const file = `{"nccl_version":22705,"args":["all_reduce_perf","-a","3","-R","2","-z","2"],"config":{"warmup_iters":3,"iterations":7,` +
		`"devices":[{"rank":0,"pid":1},{"rank":1,"pid":2}]},"results":[{"size":8000,"count":2000,"type":"float","redop":"sum",` +
		`"out_of_place":` + figures + `,"in_place":` + figures + `}],"out_of_bounds":{"okay":"true"}}`
	before, err := ingest.Read("in", strings.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	var printed bytes.Buffer
	_ = writeWhole(&printed, &before[0])
	after, err := ingest.Read("out", &printed)
	if err != nil {
		t.Fatal(err)
	}
	row := &after[0].Results[0]
	if got, want := series.KeyOf(&after[0], row), series.KeyOf(&before[0], &before[0].Results[0]); got != want {
		t.Errorf("the key is %v, expected %v", got, want)
	}
	if row.Iters != 7 {
		t.Errorf("%d iterations", row.Iters)
	}
	if tool := after[0].Source.Tool; tool != "nccl-tests" {
		t.Errorf("the tool is %s", tool)
	}
}

func TestTheFlagsOfRCCLTestsAreRefusedAsTheirs(t *testing.T) {
	for args, tool := range map[string]string{"-y managed": "rccl-tests", "-O 0": "rccl-tests", "-Z csv": "rccl-tests", "-y 1": "nccl-tests"} {
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		AddRefusedFlags(flags)
		if err := flags.Parse(strings.Fields(args)); !strings.Contains(fmt.Sprint(err), "of "+tool) {
			t.Errorf("%s gave %v", args, err)
		}
	}
}

func TestAPlacementThatWasNotMeasuredReadsBackAsNoRow(t *testing.T) {
	for _, inPlace := range []bool{false, true} {
		mean, rate := 2.0, 512e6
		record := &results.Record{Status: results.OK, Ranks: []results.Rank{{Host: "n1"}, {Rank: 1, Host: "n1"}}, Results: []results.Row{{
			Test: "all_reduce", Op: "sum", Type: "float", Transport: "shm", Bytes: 1024, InPlace: inPlace, Metric: results.SlowestRank,
			TimeUS: results.Times{Mean: &mean}, BytesPerS: &rate, BusBytesPerS: &rate}}}
		var text bytes.Buffer
		if err := errors.Join(Format.Fits(record), Format.Write(&text, record)); err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(text.String(), "Avg bus bandwidth    : 0.5120") {
			t.Errorf("want the mean of the one placement:\n%s", &text)
		}
		file := filepath.Join(t.TempDir(), "log")
		if err := os.WriteFile(file, text.Bytes(), 0o600); err != nil {
			t.Fatal(err)
		}
		read, err := ingest.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if read[0].Status != results.OK {
			t.Errorf("the log reads as %s: %s", read[0].Status, read[0].Error)
		}
		if rows := read[0].Results; len(rows) != 1 || rows[0].InPlace != inPlace {
			t.Errorf("in place %v reads back as %+v", inPlace, rows)
		}
	}
}
