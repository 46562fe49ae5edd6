package e2e_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/needs"
	"github.com/ginbench/ginbench/results"
)

func (p *process) prints(patterns ...string) *process {
	p.t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(p.stdout.String()) {
			p.fatalf("nothing matches %q", pattern)
		}
	}
	return p
}

func write(t *testing.T, path, text string) string {
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLaunchesAreStoredShownAndImportedOnce(t *testing.T) {
	folder := t.TempDir()
	first, second := folder+"/first", folder+"/second"
	p := start(t, "ginbench all_reduce -e 16 -n 50 --placement both --repeat 3 --format csv --store "+first+" --label", `note==1+1 "<b>"`).exits(0)
	csv := write(t, folder+"/all.csv", p.stdout.String())
	if files := must(os.ReadDir(first)); len(files) != 3 {
		p.fatalf("%d files for three launches", len(files))
	}
	start(t, "ginbench import "+csv+" "+first+" --store "+first).exits(0).prints("added: 0 .*already in the store: 6")
	start(t, "ginbench import "+csv+" --store "+second).exits(0).prints(`added: 3 \(rows: 12;`)
	for _, store := range []string{first, second} {
		start(t, "ginbench show "+store).exits(0).prints(`^ +16 +one_shot +in `, "^# status ok", `label note==1\+1 "<b>"`)
	}
	text := start(t, "ginbench show --format nccl "+must(filepath.Glob(first + "/*"))[0]).exits(0)
	if len(text.ncclRows(13)) != 2 {
		text.fatalf("want two sizes")
	}
	log := write(t, folder+"/text.log", text.stdout.String())
	start(t, "ginbench import "+log+" "+log+" --store "+second).exits(0).prints("added: 1 .*already in the store: 1")
	start(t, "ginbench show --format prometheus "+first).exits(0).
		prints(`^ginbench_time_seconds\{test="all_reduce",.*bytes="16",label_note="=1\+1 \\"<b>\\"",statistic="median"\} [\d.e-]+$`, `^ginbench_launch_ok\{.*\} 1$`)

	start(t, "ginbench show "+write(t, folder+"/empty.log", "nothing here\n")).exits(2).says("empty.log")
	start(t, "ginbench import "+folder+"/absent --store "+folder+"/third").exits(2).says("absent")
	start(t, "ginbench -n 5 --store "+csv+"/below").exits(2).says("--store: cannot write")
	start(t, mpich(t)+" -np 2 ginbench --repeat 2").exits(2).says("repeat the launcher")
}

func TestBenchstatReadsTheBenchFormat(t *testing.T) {
	benchstat, folder := program(t, "benchstat", "benchstat"), t.TempDir()
	files := ""
	for _, name := range []string{"/old", "/new"} {
		files += " " + write(t, folder+name, start(t, "ginbench bw -b 1K -e 1K -n 50 --repeat 2 --format bench").exits(0).stdout.String())
	}
	p := start(t, benchstat+files).exits(0).prints(`sec/op +vs base`, `B/s +vs base`, `^_bw/op=put/transport=shm/ranks=2/.*/bytes=1024 .*n=2\)`)
	if p.stderr.String() != "" {
		p.fatalf("benchstat complains")
	}
}

func TestALaunchThatLosesRankZeroIsStoredAsFailed(t *testing.T) {
	store := t.TempDir()
	p, pids, _ := underWay(t, "", "--store "+store)
	p.signal("KILL", pids[0])
	p.exits(1)
	start(t, "ginbench show "+store).exits(0).prints("^# status failed.*rank 0 .* died")
}

func TestAFullDiskLosesNothingElse(t *testing.T) {
	if os.Geteuid() != 0 {
		needs.Component(t, "root", errors.New("not root"))
	}
	store := t.TempDir()
	body := fmt.Sprintf(`mount -t tmpfs -o size=64K small %[1]s && $ginbench -n 5 --store %[1]s >/dev/null
		cat /dev/zero >%[1]s/.filler 2>/dev/null
		$ginbench -n 5 --store %[1]s --format json; echo status $?; ls -A %[1]s | wc -l; $ginbench show %[1]s`, store)
	start(t, "unshare --mount "+script(t, body)).exits(0).says("cannot write to the store .*no space").
		prints(`"results": \[`, "^status 1\n2$", "^# status ok")
}

// nights writes a launch a night, from 1 March on, whose one row takes so many microseconds.
func nights(t *testing.T, folder string, first int, library string, times ...float64) string {
	for i, us := range times {
		record := results.Record{FormatVersion: 1, Status: results.OK, Started: time.Date(2026, 3, 1+first+i, 12, 0, 0, 1, time.UTC),
			Labels: map[string]string{"library": library}, Build: results.Build{Libraries: map[string]string{"ucx": library}},
			Results: []results.Row{{Test: "pingpong", Bytes: 8, Iters: 1e6, Metric: results.HalfRoundTrip, TimeUS: results.Times{Mean: &us, Median: &us}}}}
		if us == 0 {
			record.Status, record.Error, record.Results = results.Failed, "rank 1 died", nil
		}
		write(t, fmt.Sprintf("%s/%d.json", folder, first+i), string(must(json.Marshal(record))))
	}
	return " " + folder
}

var nearly25 = []float64{25.1, 24.8, 25.3, 24.9, 25, 25.4, 24.7, 25.2, 25, 24.9, 25.1, 24.6, 25.2, 25, 24.8}

func TestTheGate(t *testing.T) {
	base := nights(t, t.TempDir(), 0, "1.15", nearly25...)
	compare := func(flags string, times ...float64) *process {
		return start(t, "ginbench compare"+base+nights(t, t.TempDir(), 20, "1.16", times...)+" "+flags)
	}
	compare("", 32, 33, 32).exits(3).prints("(?i)regression", `ucx.*\n?.*1\.15.*\n?.*1\.16`)
	compare("--threshold 50", 32, 33, 32).exits(0)
	compare("", 250, 25, 26).exits(4)
	compare("--format markdown", 25, 25.1, 24.9, 25).exits(0)
	compare("--format junit", 25, 25.1, 24.9, 0).exits(1).prints("<failure .*rank 1 died")
	compare("--new_since 2027-01-01", 25).exits(1)
	compare("--threshold 0.05", 25).exits(2).says("write 0.05% or 5%")
	limits := write(t, t.TempDir()+"/limits.toml", "[[limit]]\ntest = \"pingpong\"\nmax_us = 26\n")
	start(t, "ginbench compare --limits "+limits+base).exits(0)
	compare("--limits "+limits, 26.2).exits(3)
	start(t, "ginbench compare"+nights(t, t.TempDir(), 0, "", 25)+nights(t, t.TempDir(), 1, "", 28.25)).exits(4)
	start(t, "ginbench compare"+base+" "+t.TempDir()).exits(2).says("no results")
}

func TestOneStoreServesCompareHistoryAndReport(t *testing.T) {
	folder := t.TempDir()
	pinned := nights(t, t.TempDir(), 0, "1.15", nearly25...)
	nights(t, folder, 0, "1.15", nearly25...)
	var slower []float64
	for _, us := range nearly25 {
		slower = append(slower, 1.3*us)
	}
	store := nights(t, folder, 15, "1.16", slower...)
	write(t, folder+"/20260302T000000Z-old.json", `{"format_version": 1, "sta`)

	start(t, "ginbench compare"+store+store+" --new_label library=1.16").exits(3).says("warning: .*old.json")
	rolling := "ginbench compare" + store + store + " --new_last 5 --base_last 10"
	start(t, rolling).exits(0)
	start(t, rolling+" --pinned"+pinned).exits(3)
	start(t, "env TZ=UTC ginbench compare"+store+store+" --base_until 2026-03-10 --new_since 2026-03-11 --new_until 2026-03-15").exits(0)
	start(t, "ginbench compare"+pinned+store).exits(1).prints("old.json")
	start(t, "ginbench history"+store).exits(0).prints("2026-03-16", `1\.15.*1\.16`)
	page := folder + "/report.html"
	start(t, "ginbench report"+store+" --new_label library=1.16 -o "+page).exits(0)
	if text := string(must(os.ReadFile(page))); !strings.Contains(text, "<svg") || !strings.Contains(strings.ToLower(text), "regression") {
		t.Error("the page lacks its plots or its verdict")
	}
	start(t, "ginbench report"+store+" -o "+folder+"/3.json").exits(2).says("would replace")
}

func TestTheSidesOfOneStoreStayApart(t *testing.T) {
	folder := t.TempDir()
	nights(t, folder, 0, "good", nearly25[:10]...)
	nights(t, folder, 10, "bad", 32, 33, 32, 33)
	store := nights(t, folder, 14, "later", 32, 33, 32, 33, 32, 33, 32, 33, 32, 33)
	compare := func(flags string) *process { return start(t, "ginbench compare"+store+store+" "+flags) }
	compare("--new_label library=bad --base_last 10").exits(3)
	compare("--base_label library=good").exits(3).prints("^14 new launches against 10")
	compare("--new_last 99").exits(2).says("no launch that is not a new one")
	compare("--base_until 2026-03-10T12:00:00Z").exits(3).prints("against 10")
	write(t, folder+"/20260311T115900Z-first.json", `{"format_version": 1, "sta`)
	compare("--new_label library=bad").exits(1).prints("first.json")
	compare("--new_label library=later --base_label library=good").exits(3)
}

func TestRowsThatGoMissingNeverPass(t *testing.T) {
	run := func(flags string) string {
		folder := t.TempDir()
		start(t, "ginbench -n 20 --repeat 2 --store "+folder+" "+flags).exits(0)
		return " " + folder
	}
	whole, cut := run("pingpong --gin_op put -b 8 -e 16"), run("pingpong --gin_op put -b 8 -e 8")
	start(t, "ginbench import"+whole+" --store"+cut).exits(0)
	start(t, "ginbench compare"+run("pingpong --gin_op put -b 8 -e 16")+cut).exits(1).prints("some new launches lack rows")

	chosen := start(t, "ginbench all_reduce -b 8 -e 8 -n 20 --format json").exits(0).stdout.String()
	other := write(t, t.TempDir()+"/other.json", strings.NewReplacer(`"one_shot"`, `"ring"`, `"started": "20`, `"started": "21`).Replace(chosen))
	start(t, "ginbench compare "+write(t, t.TempDir()+"/chosen.json", chosen)+" "+other).exits(4).prints("algorithm of all_reduce.*one_shot.*ring")
}

func TestTwoCommandsTakeTurns(t *testing.T) {
	folder := t.TempDir()
	osu := func(name string, us int) string {
		return fmt.Sprintf(`printf %s >>%s/order; printf '# OSU MPI Latency Test v5.6\n# Size Latency (us)\n8 %d.%%02d\n' $(wc -c <%[2]s/order)`, name, folder, us)
	}
	start(t, "ginbench compare --turns 6 --store "+folder+"/store", osu("a", 10), osu("b", 13)).exits(3)
	if order := string(must(os.ReadFile(folder + "/order"))); order != "abbaabbaabba" || len(must(os.ReadDir(folder+"/store"))) != 12 {
		t.Errorf("they ran as %s", order)
	}
	start(t, "ginbench compare --turns 2", osu("a", 10), "echo broken >&2; false").exits(1).says("^broken").says("turn 1 of NEW failed")
	start(t, "ginbench compare --turns 2", ginbench+" -n 5", "true").exits(2).says("add --format json")
}
