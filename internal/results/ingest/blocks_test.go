package ingest

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/sys/bounded"
	"github.com/ginbench/ginbench/results"
)

var chatter = []string{"job done", "", "Loading modules: gcc/12, cuda/12.4, openmpi/5", "+ cd /scratch/run", "2026-01-02T03:04:05", "==== step 3 ====",
	`{"level":"info","msg":"started"}`, "{'python': 1}", "[INFO] mean of 3 runs, in bytes", "real 0m1.204s", "3 4", "}", `he said "hello`,
	strings.Repeat("17,", 40) + "18", `{"format_version": 1, "verdict": "no_change"}`, "{\n  \"other\": [1, 2]\n}",
	"size(B) count type scope latency(us) algbw(GB/s) busbw(GB/s)\n2 8 32-bit warp 89.80 0.000 0.000"}

// rowsOf has all of a record that a mixture must leave alone.
func rowsOf(records []results.Record) (all []string) {
	for _, record := range records {
		text, _ := json.Marshal([]any{record.Status, record.Error, record.Ranks, record.Labels, record.Results})
		all = append(all, string(text))
	}
	return all
}

func TestAnyMixtureInAnyOrder(t *testing.T) {
	awkward := launch(2)
	awkward.Status, awkward.Error = results.Failed, "rank 1: Segmentation fault {\"at\", [0"
	awkward.Results[0].Test = "two\nlines"
	compact, _ := json.Marshal(launch(1))
	parts := []string{asJSON(launch(1)), asJSON(awkward), string(compact) + "\n", "[" + string(compact) + "]\n", "[\n" + asJSON(launch(1)) + ",\n" + asJSON(launch(2)) + "]\n",
		asCSV(launch(2)), asCSV(awkward), resaved(asCSV(launch(1)), ';', func([]string) {}), fixture(t, "nccl.json")}
	for _, name := range logs {
		parts = append(parts, fixture(t, name))
	}
	alone := make([][]string, len(parts))
	for i, part := range parts {
		alone[i] = rowsOf(mustRead(t, part))
	}
	random := rand.New(rand.NewPCG(16, 1))
	for range 120 {
		var text string
		var want []string
		for range 1 + random.IntN(5) {
			for range random.IntN(3) {
				text += chatter[random.IntN(len(chatter))] + "\n"
			}
			i := random.IntN(len(parts))
			text, want = text+parts[i], append(want, alone[i]...)
		}
		for range random.IntN(3) {
			text += chatter[random.IntN(len(chatter))] + "\n"
		}
		if prefix := []string{"", "", " 0: ", "2026-01-02T03:04:05Z [1,0]<stdout>:"}[random.IntN(4)]; prefix != "" {
			text = prefixed(prefix, text)
		}
		if records := mustRead(t, text); fmt.Sprint(rowsOf(records)) != fmt.Sprint(want) {
			t.Fatalf("%d records, not %d: %s, from\n%s", len(records), len(want), summary(records), text)
		}
	}
}

func TestAnUnknownTableLendsNoRows(t *testing.T) {
	const (
		osu   = "# OSU MPI Latency Test v5.6\n# Size Latency (us)\n4 2.00\n8 3.00\n"
		write = "RDMA_Write BW Test\n#bytes #iterations BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps]\n8 10 9.00 8.00 1.000000\n----------\n"
	)
	for _, c := range [][2]string{
		{osu, "# bytes mean\n16 7.00\n"}, {osu, "another tool\n2 7.00\n16 7.00\n"},
		{write, "#bytes #repetitions t[usec] Mbytes/sec Msg/sec\n16 1000 1.50 10.67 666667\n"},
	} {
		if got, want := summary(mustRead(t, c[0]+c[1]+c[0])), summary(mustRead(t, c[0]+c[0])); got != want {
			t.Errorf("%q: %s", c[1], got)
		}
	}
	if record := mustRead(t, osu+"Size of the pool is 3\n3 4\n16 7.00\n")[0]; len(record.Results) != 3 {
		t.Error("chatter ends the table")
	}
}

func TestChatterOnTheLastLineOfJSON(t *testing.T) {
	compact, _ := json.Marshal(launch(1))
	for _, text := range []string{string(compact), string(compact) + string(compact), asJSON(launch(1)), fixture(t, "nccl.json")} {
		if got := mustRead(t, strings.TrimSpace(text)+"job done\n"); fmt.Sprint(rowsOf(got)) != fmt.Sprint(rowsOf(mustRead(t, text))) {
			t.Error(summary(got))
		}
	}
}

func TestChatterInsideOwnOutput(t *testing.T) {
	for _, text := range []string{asJSON(launch(2)), asCSV(launch(2))} {
		want := fmt.Sprint(rowsOf(mustRead(t, text)))
		for _, line := range []string{"warning: 2 ranks share a CPU", "[1767225600.5] [ash:1:0] a.c:1 UCX  DIAG  x", "2026-01-02 tick"} {
			if got := mustRead(t, strings.ReplaceAll(text, "\n", "\n"+line+"\n")); fmt.Sprint(rowsOf(got)) != want {
				t.Errorf("%q: %s", line, summary(got))
			}
		}
		var hosts string
		for line := range strings.Lines(text) {
			hosts += "ash: " + line + "birch: " + line
		}
		if got := mustRead(t, hosts); len(got) != 2 || fmt.Sprint(rowsOf(got[1:])) != want {
			t.Error(summary(got))
		}
	}
}

func TestADamagedPartIsAFailedRecord(t *testing.T) {
	osu, one, csv := fixture(t, "osu.log"), asJSON(launch(1)), asCSV(launch(2))
	for name, c := range map[string]struct{ text, want string }{
		"cut JSON":      {osu + one[:300] + "\n" + one + osu, "ok 3, failed 0, ok 1, ok 3"},
		"cut in a list": {"start\n" + one[:strings.Index(one, "[")+1] + "\n" + one, "failed 0, ok 1"},
		"a bad member":  {strings.Replace(one, `"mean"`, `x"mean"`, 1) + osu, "failed 0, ok 3"},
		"no brace":      {osu + one[1:], "ok 3, failed 0"},
		"cut CSV":       {csv[:len(csv)-150] + "\n" + osu, "failed 1, ok 3"},
		"cut in quotes": {csv[:len(csv)-5] + "\n" + osu + one, "failed 0, ok 3, ok 1"},
		"a bad cell":    {osu + strings.Replace(csv, "1.234", "fast", 1), "ok 3, failed 0"},
	} {
		var got []string
		records := mustRead(t, c.text)
		for _, record := range records {
			got = append(got, fmt.Sprint(record.Status, " ", len(record.Results)))
		}
		if strings.Join(got, ", ") != c.want || name == "a bad cell" && !strings.HasPrefix(records[1].Error, "in:8: mean_us") {
			t.Errorf("%s: %v %q", name, got, records[len(records)-1].Error)
		}
	}
}

func TestARecordThatLostABraceIsNotRead(t *testing.T) {
	lines := strings.SplitAfter(asJSON(launch(2)), "\n")
	for i, line := range lines {
		if !strings.ContainsAny(line, "{}[]") {
			continue
		}
		text := strings.Join(lines[:i], "") + strings.Join(lines[i+1:], "")
		if records, err := Read("in", strings.NewReader(text)); err == nil && records[0].Status == results.OK {
			t.Errorf("without line %d: %s", i+1, summary(records))
		}
	}
}

func TestWhoseFailure(t *testing.T) {
	const failure = "srun: error: ash: task 0: Exited with exit code 1\n"
	for _, name := range []string{"osu.log", "gin.log", "ucx.log"} {
		for between, want := range map[string]results.Status{
			"": results.Failed, strings.Repeat(" 3 0x00007f libc.so(abort)\n", 30): results.Failed,
			strings.Repeat("Now try it with more nodes.\n", far): results.OK, "+ srun ./other\n": results.OK,
			"$ srun ./other\n": results.OK, "[ann@ash ~]$ srun ./other\n": results.OK, "ann@ash:~/osu$ srun ./other\n": results.OK,
			asCSV(launch(1)): results.OK,
		} {
			for _, record := range mustRead(t, fixture(t, name)+between+failure) {
				if isLast := record.Source.Tool != "ginbench" && (name != "gin.log" || record.Source.Line > 1); isLast && record.Status != want {
					t.Errorf("%s, then %.30q: %s", name, between, record.Status)
				}
			}
		}
	}
	short := strings.Replace(fixture(t, "osu.log"), "1048576", "2048", 1) + strings.Repeat("waiting\n", 50) + failure
	if record := mustRead(t, short)[0]; record.Status != results.OK || !strings.Contains(fmt.Sprint(record.Warnings), "in:57: this failure is far below") {
		t.Error(record.Status, record.Warnings)
	}
}

func TestAnErrorBesideATable(t *testing.T) {
	const (
		died   = "srun: error: ash: tasks 0-1: Exited with exit code 1\n"
		remark = "srun: error: ioctl(TIOCGWINSZ): Inappropriate ioctl for device\n"
	)
	whole := fixture(t, "osu.log")
	short := strings.Replace(whole, "1048576", "2048", 1)
	for text, want := range map[string]string{
		whole + died: "failed 0", whole + remark + died: "failed 1", whole + "srun: error: Node failure on ash\n": "failed 0",
		whole + remark: "ok 1", short + remark: "failed 0", strings.Replace(short, "2048", remark+"2048", 1): "ok 1",
		strings.Replace(fixture(t, "nccl.log"), "# Out of", remark+"# Out of", 1):                          "ok 1",
		short + "srun: error: Unable to create step for job 7: More processors requested than permitted\n": "ok 0",
		whole + "This test requires exactly two processes\n" + died:                                        "ok 0",
		whole + "slurmstepd: error: execve(): osu_bv: No such file or directory\n" + died:                  "ok 0",
	} {
		if record := mustRead(t, text)[0]; fmt.Sprint(record.Status, " ", len(record.Warnings)) != want {
			t.Errorf("%s with warnings %q, not %s, from\n%s", record.Status, record.Warnings, want, text)
		}
	}
}

type endlessLine struct{}

func (endlessLine) Read(into []byte) (int, error) {
	into[0] = 'x'
	return len(into), nil
}

func TestAnEndlessPipeIsRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("reads 256 MiB")
	}
	if _, err := Read("in", endlessLine{}); !errors.Is(err, bounded.TooLarge(maxBytes)) {
		t.Error(err)
	}
}

func TestARecordThatIsCutInItsFirstKeyIsAFailure(t *testing.T) {
	whole := asJSON(launch(2))
	for _, start := range []string{"{", "{\n  \"format_ver", `{"format_ver`} {
		for place, text := range []string{start + "\n" + whole, whole + "\n" + start} {
			records := mustRead(t, text)
			if len(records) != 2 {
				t.Fatalf("%q in place %d gave %d records", start, place, len(records))
			}
			if status := records[place].Status; status != results.Failed {
				t.Errorf("%q in place %d is %s", start, place, status)
			}
		}
	}
}

func TestANewerRecordRefusesTheWholeFile(t *testing.T) {
	newer := launch(2)
	newer.FormatVersion++
	if _, err := Read("file", strings.NewReader(asJSON(launch(2))+"\n"+asJSON(newer))); !errors.As(err, new(limitError)) {
		t.Errorf("got %v", err)
	}
}

func TestCSVWithoutItsEmptyLastCells(t *testing.T) {
	failed := launch(2)
	failed.Status, failed.Failure, failed.Started = results.Failed, &results.Failure{Kind: results.FailureDied}, failed.Started.Add(time.Hour)
	var csv strings.Builder
	ok := launch(2)
	ok.Labels, failed.Labels = nil, nil
	if err := format.CSV(&csv, &ok, &failed); err != nil {
		t.Fatal(err)
	}
	whole := csv.String()
	trimmed := regexp.MustCompile(`(?m),+$`).ReplaceAllString(whole, "")
	if trimmed == whole {
		t.Fatal("no cell is empty")
	}
	if got, want := summary(mustRead(t, trimmed)), summary(mustRead(t, whole)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
