package ingest

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/results"
)

func gzipped(text string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

func inUTF16(text string) string {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return wide
}

func to[T int | int64 | float64](value T) *T { return &value }

// launch has a value for every column of the CSV.
func launch(rows int) results.Record {
	started := time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)
	record := results.Record{FormatVersion: 1, Status: results.OK, Started: started, Launcher: "local", Build: results.Build{Version: "v1"},
		Labels: map[string]string{"Note": "=café; \"b\""}, Ranks: []results.Rank{{Host: "ash"}, {Rank: 1, Host: "birch"}}}
	for i := range rows {
		record.Results = append(record.Results, results.Row{Test: "reduce", Op: "sum", Transport: "shm", Provider: "'p", Path: "one_gpu", Engine: "direct", Bytes: 1024 << i,
			Variant: results.Variant{Signal: "weak", Credit: "skip"}, Type: "float", Count: to[int64](256), Root: to(1), InPlace: i%2 == 1, Algorithm: "ring", Cycle: 1, Finished: started,
			Options: results.Options{Sharing: "gpu", QueueDepth: 2, Contexts: 3, Posts: 4, Aggregate: true, Bidirectional: true, LocalMemory: "host", RemoteMemory: "huge",
				Touch: true, Unalign: 5, Blocking: 1, Calls: 6, StreamBytes: 4096, AutoAlgorithm: true},
			Pair: &[2]int{0, 1}, Suspect: true, Error: "-stalled",
			TookEffect: map[string]bool{"credit": true}, Iters: 1000000, WarmupIters: to[int64](7), Samples: 8, Batch: 9, Metric: results.SlowestRank,
			TimeUS: results.Times{Mean: to(1.234), Min: to(0.5), Median: to(1.2), MedianLow: to(1.1), MedianHigh: to(1.3), StdDev: to(0.25), P90: to(2.0), P99: to(3.0),
				P999: to(4.0), Max: to(5.0)},
			EventMeanUS: to(1.5), BytesPerS: to(829821717.5), MsgsPerS: to(810372.75), DoorbellsPerOp: to(1.0), Wrong: to[int64](0), BusBytesPerS: to(8e8),
			RankMeanUS: []float64{1.125, 1.234}, RankWaitingUS: []float64{0.5, 0.25}, Straggler: &results.Straggler{Rank: 1, ExcessUS: 0.125}})
	}
	return record
}

func asJSON(record results.Record) string {
	var text strings.Builder
	_ = format.JSON(&text, &record)
	return text.String()
}

func asCSV(record results.Record) string {
	var text strings.Builder
	_ = format.CSV(&text, &record)
	return text.String()
}

func TestOwnJSON(t *testing.T) {
	want := launch(2)
	one := asJSON(want)
	for text, count := range map[string]int{one: 1, one + one: 2, "[" + one + "," + one + "]" + one: 3, gzipped(one): 1, inUTF16(one): 1,
		"loading modules\n" + prefixed("[1,0]<stdout>:", one) + "done\n": 1} {
		if got := mustRead(t, text); !reflect.DeepEqual(got, slices.Repeat([]results.Record{want}, count)) {
			t.Errorf("%.40q: %+v", text, got)
		}
	}
}

func TestUndatedLaunchesStayApartInCSV(t *testing.T) {
	undated := launch(1)
	undated.Started = time.Time{}
	var text strings.Builder
	if err := format.CSV(&text, &undated, &undated); err != nil || len(mustRead(t, text.String())) != 2 {
		t.Error(err, text.String())
	}
}

func resaved(text string, separator rune, change func(cells []string)) string {
	lines, _ := csv.NewReader(strings.NewReader(text)).ReadAll()
	for _, cells := range lines {
		change(cells)
	}
	var saved strings.Builder
	w := csv.NewWriter(&saved)
	w.Comma, w.UseCRLF = separator, true
	_ = w.WriteAll(lines)
	return saved.String()
}

func TestCSVReadsTheSameHoweverItIsSaved(t *testing.T) {
	want := launch(2)
	plain := asCSV(want)
	fraction := regexp.MustCompile(`^(\d+)\.(\d+)$`)
	german := func(cells []string) {
		for i, cell := range cells {
			cells[i] = strings.NewReplacer("2026-01-31T12:00:00Z", "31.01.2026 12:00", "1000000", "1.000.000").Replace(fraction.ReplaceAllString(cell, "$1,$2"))
		}
	}
	for name, text := range map[string]string{
		"plain":            plain,
		"German":           byteOrderMark + resaved(plain, ';', german),
		"quoted commas":    resaved(plain, ',', german),
		"reordered UTF-16": inUTF16(resaved(plain, '\t', slices.Reverse)),
		"titled":           "Nightly,,\n,,\n" + plain + ",,,\n\n",
		"prefixed":         prefixed("0: ", plain),
		"carriage returns": strings.ReplaceAll(plain, "\n", "\r"),
		"American":         strings.NewReplacer("true", "TRUE", "1000000", `"1,000,000"`, "2026-01-31T12:00:00Z", "1/31/2026 12:00 PM", "'=", "=").Replace(plain),
		"no-break space":   strings.Replace(plain, "ash birch", "ash\u00a0birch", 1),
		"exact exponent":   strings.ReplaceAll(plain, ",1024,", ",1.024E+03,"),
	} {
		got := mustRead(t, text)
		got[0].Source = nil
		if !reflect.DeepEqual(got, []results.Record{want}) {
			t.Errorf("%s: %s", name, asJSON(got[0]))
		}
	}
}

func TestJoinedCSVFilesKeepTheirLaunches(t *testing.T) {
	plain, later := asCSV(launch(2)), launch(3)
	later.Started = later.Started.Add(time.Hour)
	_, rows, _ := strings.Cut(asCSV(later), "\n")
	var got []int
	for _, record := range mustRead(t, plain+byteOrderMark+plain+rows) {
		got = append(got, len(record.Results))
	}
	if want := []int{2, 2, 3}; !slices.Equal(got, want) {
		t.Errorf("the launches have %v rows, expected %v", got, want)
	}
}

func TestATotalInCSVIsLeftOut(t *testing.T) {
	record := mustRead(t, "Test,Bytes,Mean Us,Status\nbw,8,1,ok\nTotal,8,1,\n")[0]
	if len(record.Results) != 1 {
		t.Errorf("%d rows", len(record.Results))
	}
	if len(record.Warnings) != 1 {
		t.Errorf("warnings: %q", record.Warnings)
	}
}

func TestADoubtfulDateIsUnknown(t *testing.T) {
	for _, date := range []string{"01/02/2026", "46053.5"} {
		record := mustRead(t, "test,bytes,mean_us,started\nbw,8,2,"+date+"\n")[0]
		if !record.Started.IsZero() {
			t.Errorf("%s is read as %v", date, record.Started)
		}
		if len(record.Warnings) != 1 {
			t.Errorf("%s has the warnings %q", date, record.Warnings)
		}
	}
}

func TestNCCLJSON(t *testing.T) {
	record := mustRead(t, fixture(t, "nccl.json"))[0]
	if row := record.Results[0]; strings.Contains(asJSON(record), "hunter2") || row.BusBytesPerS != nil || *row.TimeUS.Median != 10 || *row.Wrong != 0 ||
		record.Results[1].Wrong != nil || record.Finished.Sub(record.Started) != 2*time.Second {
		t.Error(asJSON(record))
	}
}

const recordHead = `{"format_version":1,"status":"ok","results":`

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		text string
		want error
	}{
		{"", ErrUnrecognized},
		{"1 2\n3 4\n", ErrUnrecognized},
		{`{"a":1}`, ErrUnrecognized},
		{"test,bytes,mean_us\n", ErrUnrecognized},
		{strings.TrimPrefix(inUTF16(asCSV(launch(1))), "\xff\xfe"), ErrUnrecognized},
		{gzipped(asJSON(launch(1)))[:100], io.ErrUnexpectedEOF},
		{"test,bytes,mean_us\nbw,8,fast\n", errNoNumber},
		{"test,bytes,mean_us\nbw,8,0x10\n", errNoNumber},
		{"test;bytes;mean_us\nbw;8;0,5\nbw;16;1.25\n", errNoNumber},
		{"test;bytes;mean_us\nbw;8;1,234\n", errAmbiguous},
		{"test,bytes,mean_us\nbw,8.5,1\n", errNoInteger},
		{"test,bytes,mean_us\nbw,1.07E+09,1\n", errLostDigits},
		{"test,bytes,mean_us,in_place\nbw,8,1,WAHR\n", errNoBoolean},
		{"test,bytes,mean_us,label_site\nbw,8,1,caf\xe9\n", errNotUTF8},
		{"test,bytes,mean_us,ranks\nbw,8,1,2000000000\n", errTooManyRanks},
		{strings.Repeat("x", maxLineBytes+1), errLongLine},
		{recordHead + "[" + strings.Repeat("0,", 20_000), errEmptyEntries},
		{"noise\n" + recordHead + "[" + strings.Repeat("{},", 20_000) + "{}]}", errEmptyEntries},
		{recordHead + `[],"ranks":[` + strings.Repeat("null,", 100_000), errEmptyEntries},
		{strings.Repeat("1 2\n", maxFigureLines+1), errTooManyLines},
	} {
		if _, err := Read("in", strings.NewReader(c.text)); !errors.Is(err, c.want) {
			t.Errorf("%.50q: %v, expected %v", c.text, err, c.want)
		}
	}
}

func TestAnErrorNamesItsLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		`{"format_version":2,"results":"new"}`:                       "in:1: format_version 2 is newer",
		recordHead + "[\n{},\n{?}]}":                                 "in:3: damaged JSON",
		"\n" + recordHead + "[\n{\"bytes\":\n\"8\"}]}":               "in:4: damaged JSON",
		recordHead + strings.Repeat("[", 1<<16):                      "in:1: damaged JSON",
		asJSON(launch(1))[:100]:                                      "breaks off",
		"test,bytes,mean_us,format_version\nbw,8,1,2\n":              "in:2: format_version 2 is newer",
		"title\ntest,bytes,mean_us\nbw,8,1\nbw,8,fast\n":             `in:4: mean_us is "fast"`,
		"test,bytes,mean_us\nbw,8,1,5\n":                             "in:2: the row has 4 cells",
		"test,bytes,mean_us,senders,sender_shares\nbw,8,1,1 3,0.5\n": "2 senders, and 1",
	} {
		if _, err := Read("in", strings.NewReader(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.50q: %v, expected %s", text, err, want)
		}
	}
}

func TestAFailedImportHasAKind(t *testing.T) {
	const osu = "# OSU MPI Latency Test v7.4\n# Size   Avg Latency(us)   Validation\n1   1.25   Pass\n"
	const row = "8 2 float sum -1 4.0 1.00 1.00 0 4.0 1.00 1.00 0\n"
	wrongRow := strings.Replace(row, "1.00 0", "1.00 3", 1)
	own, ncclJSON := asCSV(launch(2)), fixture(t, "nccl.json")
	for name, c := range map[string]struct {
		text string
		want results.FailureKind
	}{
		"a wrong count":        {ncclHeading + wrongRow + ncclFooter, results.FailureWrongData},
		"wrong, and then cut":  {ncclHeading + wrongRow, results.FailureWrongData},
		"wrong, and then dead": {ncclHeading + wrongRow + "Segmentation fault\n", results.FailureWrongData},
		"a failed footer":      {ncclHeading + row + "# Out of bounds values : 1 FAILED\n", results.FailureWrongData},
		"OSU's validation":     {osu + "2   2.50   Fail\n", results.FailureWrongData},
		"OSU's message":        {osu + "DATA VALIDATION ERROR: osu_latency exited\n", results.FailureWrongData},
		"-J's check":           {strings.Replace(ncclJSON, `"okay":"true"`, `"okay":"false"`, 1), results.FailureWrongData},
		"-J's minimum":         {strings.Replace(ncclJSON, "unchecked", "false", 1), results.FailureTooSlow},
		"below the minimum":    {ncclHeading + row + ncclFooter + "# Avg bus bandwidth : 1.0 FAILED\n", results.FailureTooSlow},
		"no footer":            {ncclHeading + row, results.FailureUnfinished},
		"cut CSV":              {own[:len(own)-150], results.FailureUnfinished},
		"a crash":              {osu + "Segmentation fault\n", results.FailureOther},
		"words about data":     {ncclHeading + row + "# Test failure: wrong values\n", results.FailureOther},
	} {
		if got := mustRead(t, c.text)[0].Failure; !got.Is(c.want) {
			t.Errorf("%s: %+v, expected %s", name, got, c.want)
		}
	}
}

func TestReadFile(t *testing.T) {
	path, modified := filepath.Join(t.TempDir(), "scatter.log"), time.Unix(1e9, 0)
	if err := errors.Join(os.WriteFile(path, []byte("8 1 float none 0 4.0 1.00 0.50 0 5.0 1.00 0.50 0\n"), 0o600), os.Chtimes(path, modified, modified)); err != nil {
		t.Fatal(err)
	}
	records, err := ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if got := records[0].Source.Modified; !got.Equal(modified) {
		t.Errorf("modified at %v", got)
	}
	if got := records[0].Results[0].Test; got != "scatter" {
		t.Errorf("the file's name gives the test %q", got)
	}
}

func fuzzRead(f *testing.F, seeds ...string) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		records, err := Read("in", bytes.NewReader(data))
		if (err == nil) == (len(records) == 0) {
			t.Fatalf("%d records, and error %v", len(records), err)
		}
		for _, record := range records {
			if _, err := json.Marshal(record); err != nil || record.Labels == nil || record.Results == nil {
				t.Fatalf("%v: %+v", err, record)
			}
		}
	})
}

func FuzzLog(f *testing.F) {
	var seeds []string
	for _, name := range logs {
		seeds = append(seeds, fixture(f, name), prefixed("[1,0]<stdout>:", fixture(f, name)), prefixed("Jan 2 a[1]: ", fixture(f, name)))
	}
	fuzzRead(f, append(seeds, strings.Replace(seeds[0], "-1", "-17ash:1:2 [0] NCCL INFO x\nNCCL version 2.1\n", 1))...)
}

func FuzzJSON(f *testing.F) { fuzzRead(f, asJSON(launch(1)), fixture(f, "nccl.json")) }

func FuzzCSV(f *testing.F) {
	fuzzRead(f, asCSV(launch(1)), "test;bytes;mean_us;started\nbw;1,07E+09;1.234,5;31.01.2026\n")
}

func BenchmarkRecord(b *testing.B) {
	text := asJSON(launch(21))
	b.SetBytes(int64(len(text)))
	before := cpuSeconds()
	for b.Loop() {
		mustRead(b, text)
	}
	b.ReportMetric((cpuSeconds()-before)*1e6/float64(b.N), "cpu-us/op")
}
