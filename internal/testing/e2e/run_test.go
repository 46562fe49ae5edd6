package e2e_test

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/results"
)

func (p *process) hasTheFourVariants(launcher string) results.Record {
	p.t.Helper()
	record := p.record()
	var variants []string
	for _, row := range record.Results {
		variants = append(variants, row.Variant.Signal+"/"+row.Variant.Credit)
		p.checkRow(row)
	}
	if record.Status != results.OK || record.Launcher != launcher || len(record.Ranks) != 2 ||
		fmt.Sprint(variants) != "[weak/check weak/skip strong/check strong/skip]" {
		p.fatalf("not the main job's record under %s", launcher)
	}
	return record
}

func (p *process) checkRow(row results.Row) {
	p.t.Helper()
	t := row.TimeUS
	if *t.Min <= 0 || !slices.IsSorted([]float64{*t.Min, *t.Median, *t.Max}) || *t.Mean < *t.Min || *row.Wrong != 0 || *row.MsgsPerS <= 0 {
		p.fatalf("implausible row for %s %s at %d bytes", row.Test, row.Op, row.Bytes)
	}
}

func TestTheMainJob(t *testing.T) {
	file := filepath.Join(t.TempDir(), "record.json")
	p := start(t, "env SECRET_TOKEN=hunter2 SLURM_JWT=hunter2 ginbench --histogram -J", file, "--label", "note=a=b, c").exits(0)
	table := p.stdout.String()
	if rows := regexp.MustCompile(`(?m)^ +(weak|strong) +(check|skip) .*\n# +[\d.]+ to `).FindAllString(table, -1); len(rows) != 4 ||
		strings.Index(table, "# rank 1  host") > strings.Index(table, "median") {
		p.fatalf("want the placement, and then four rows with histograms")
	}
	record, text := p.recordIn(file), string(must(os.ReadFile(file)))
	rank := record.Ranks[1]
	if strings.Contains(text, "hunter2") || record.Labels["note"] != "a=b, c" || record.FormatVersion != 1 || record.Build.Go == "" ||
		len(record.Command) != 6 || rank.Clock.CostNs <= 0 || rank.Clock.ResolutionNs <= 0 || len(rank.CPUs) != 1 || rank.Binding == "" {
		p.fatalf("unexpected record:\n%s", text)
	}
	for _, row := range record.Results {
		if row.TookEffect["credit"] || row.TookEffect["signal"] || row.Engine != "direct" || row.Samples != row.Iters || row.TimeUS.P90 == nil {
			p.fatalf("unexpected row %+v", row)
		}
	}
	if peak := p.command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss; peak > 64<<10 {
		t.Errorf("a rank took %d KiB", peak)
	}
}

func everyBenchmark(t *testing.T, ginbench string) {
	for test, ops := range map[string]string{
		"pingpong": "signal put put_signal", "ping": "put put_signal put_counter get signal", "bw": "put put_signal put_counter get signal",
	} {
		for op := range strings.FieldsSeq(ops) {
			flags, rows := " -b 0 -e 300K -f 67", 5 // 0, 1, 67, 4489 and 300763 bytes
			if strings.Contains(ginbench, "STAND_IN_GPUS") {
				flags = " -b 0 -e 12K -f 23" // PTX is interpreted, and for a block of four threads this is long
			}
			if op == "signal" {
				flags, rows = "", 1
			}
			rows *= 2
			if strings.Contains(op, "signal") {
				rows *= 2
			}
			if test == "bw" {
				flags += " -t 3 --gin_ag --gin_bd -c 2"
			}
			p := start(t, fmt.Sprintf("%s %s --gin_op %s --variants all --gin_tx_depth 16 -n 20 -w 0 --format json%s", ginbench, test, op, flags)).exits(0)
			if len(p.record().Results) != rows {
				p.fatalf("want %d rows", rows)
			}
			for _, row := range p.record().Results {
				p.checkRow(row)
				if row.Iters != 20 || row.TimeUS.P99 != nil || row.TookEffect["credit"] != (row.Engine != "direct") {
					p.fatalf("unexpected row %+v", row)
				}
			}
		}
	}
}

func TestEveryBenchmarkOnSharedMemory(t *testing.T) {
	everyBenchmark(t, "ginbench --engine direct")
	t.Run("queued", func(t *testing.T) {
		needs.Time(t)
		everyBenchmark(t, "ginbench --engine queue --gin_rsm thread")
		everyBenchmark(t, "ginbench --engine proxy --transport shm")
	})
}

// The figures are only right if the time that they account for really passed.
func TestReportedTimeFitsInTheTimeTaken(t *testing.T) {
	needs.Time(t)
	for command, legs := range map[string]float64{"pingpong -n 2000000": 2, "bw -b 64K -e 64K -n 100000": 1} {
		began := time.Now()
		row := start(t, "ginbench --format json "+command).exits(0).record().Results[0]
		if reported := time.Duration(*row.TimeUS.Mean * 1e3 * legs * float64(row.Iters)); reported > time.Since(began) {
			t.Errorf("%s reports %v within a run of %v", command, reported, time.Since(began))
		}
	}
}

func TestTablesFit100Columns(t *testing.T) {
	for _, command := range []string{"pingpong", "ping", "bw -t 2 --gin_ag"} {
		p := start(t, "ginbench "+command+" --gin_op put_signal --variants all --engine queue -b 1 -e 2M -f 1025 -n 40 --histogram").exits(0)
		for line := range strings.Lines(p.stdout.String()) {
			if len(line) > 101 && !strings.HasPrefix(line, "# command ") { // that stays whole, to be copied
				p.fatalf("too wide: %s", line)
			}
		}
	}
}

func TestCSVKeepsTextAsText(t *testing.T) {
	p := start(t, "ginbench ping -b 64 -e 70 -i 2 -n 10 --format csv --label", "x==SUM(A1),\"\n").exits(0).says("^# rank 0 ")
	lines := must(csv.NewReader(strings.NewReader(p.stdout.String())).ReadAll())
	cell := func(name string) string { return lines[4][slices.Index(lines[0], name)] }
	if len(lines) != 5 || cell("bytes") != "70" || cell("p99_us") != "" || cell("median_us") == "" || cell("label_x") != "'=SUM(A1),\"\n" {
		p.fatalf("unexpected CSV")
	}
}

func TestProgressShowsOnlyOnATerminal(t *testing.T) {
	needs.Time(t)
	terminal := program(t, "script", "script")
	if p := start(t, "env TERM=xterm "+terminal+" -qec", ginbench, "/dev/null").exits(0); !strings.Contains(p.stdout.String(), "%  pingpong signal") {
		p.fatalf("no progress on a terminal")
	}
	if p := start(t, "ginbench -n 100").exits(0); strings.Contains(p.stderr.String(), "%") {
		p.fatalf("progress in a log")
	}
}

func TestRanksOnOneCoreFinishAndWarn(t *testing.T) {
	allowed := regexp.MustCompile(`Cpus_allowed_list:\s+(\d+)`).FindSubmatch(must(os.ReadFile("/proc/self/status")))
	p := start(t, program(t, "taskset", "taskset")+" -c "+string(allowed[1])+" ginbench --format json").exits(0).says("warning: .* share a CPU")
	if record := p.hasTheFourVariants("local"); !record.Ranks[0].Yields || len(record.Warnings) == 0 {
		p.fatalf("the record does not say that the ranks shared a CPU")
	}
}

func TestWhatCannotBeDoneFailsBeforeMeasuring(t *testing.T) {
	for command, c := range map[string]struct {
		status  int
		message string
	}{
		"ginbench -J /no/such/folder/record.json": {2, "-J/--output_file: cannot write /no/such/folder/record.json: no such file"},
		"ginbench -J /tmp":                        {2, "cannot write /tmp: is a directory"},
		"ginbench bw -e 40000G":                   {1, `\d+ bytes needed, \d+ bytes free`},
		"ginbench reg --interface absent0":        {1, "transport tcp: .*absent0"},
		"ginbench --require_hosts 2":              {1, "--require_hosts 2, but the number of hosts in the job is 1"},
		"ginbench ping --local_mem_type device":   {1, "no GPU: "},
		"ginbench --transport nccl":               {1, "no GPU: "},
	} {
		if p := start(t, command).exits(c.status).says("^ginbench: .*" + c.message); strings.Contains(p.stdout.String(), "median") {
			p.fatalf("it measured")
		}
	}
}

func TestTheRecordFileIsTreatedWithCare(t *testing.T) {
	folder := t.TempDir()
	file, link := filepath.Join(folder, "old.json"), filepath.Join(folder, "latest")
	if err := os.WriteFile(file, []byte("precious"), 0o640); err != nil || os.Symlink("old.json", link) != nil {
		t.Fatal(err)
	}
	start(t, "ginbench -n 0 -J", link).exits(2)
	if string(must(os.ReadFile(file))) != "precious" {
		t.Error("a usage error cost the old record")
	}
	p := start(t, "ginbench -n 10 -J", link).exits(0)
	if p.recordIn(file).Status != results.OK || must(os.Readlink(link)) != "old.json" ||
		must(os.Stat(file)).Mode().Perm() != 0o640 || len(must(os.ReadDir(folder))) != 2 {
		t.Error("the link, the mode or the folder changed")
	}
	if p := start(t, "ginbench -n 10 --format csv -J /dev/stdout").exits(0); strings.Count(p.stdout.String(), `"format_version"`) != 1 {
		p.fatalf("want one record on standard output")
	}
	start(t, "ginbench -n 10 -J /dev/full").exits(1).says("ginbench: write /dev/full: no space left")
	p = start(t, script(t, fmt.Sprintf("$ginbench %s -J %s | head -n 1", endless, file))).exits(0).says("broken pipe")
	if p.recordIn(file).Status != results.Failed {
		t.Error("a closed pipe left no record of the failure")
	}
}
