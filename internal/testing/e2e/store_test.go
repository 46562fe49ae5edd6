package e2e_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/needs"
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
	p.kept(p.onlyFileIn(store), results.Failed, "died")
}

func (p *process) onlyFileIn(store string) string {
	p.t.Helper()
	files := must(filepath.Glob(store + "/[^.]*"))
	if len(files) != 1 {
		p.fatalf("the store has %v, want one launch", files)
	}
	return files[0]
}

// killAtOnce stops the ranks first, so that none can tell of another's death.
func (p *process) killAtOnce(pids []int) {
	all := strings.Trim(fmt.Sprint(pids), "[]")
	p.beside("sh", "-c", "kill -STOP "+all+"; kill -KILL "+all)
	p.leavesNoneOf(pids)
}

func TestALaunchIsRunningUntilEveryRankIsKilledAndThenFailed(t *testing.T) {
	test := func(t *testing.T, words string) {
		store := t.TempDir()
		p, pids, file := underWay(t, words, "--store "+store)
		limits := write(t, t.TempDir()+"/limits.toml", "[[limit]]\ntest = 'ping'\nmax_us = 1e9\n")
		start(t, "ginbench compare "+store+" --limits "+limits).exits(4).says("still running")
		start(t, "ginbench compare "+file+" --limits "+limits).exits(4).says("still running")
		start(t, "ginbench show "+store).exits(0).prints("^# status running")
		p.killAtOnce(pids)
		p.exits(anyFailure)
		p.failedAs(p.onlyFileIn(store), results.FailureUnfinished)
		start(t, "ginbench compare "+store+" --limits "+limits).exits(1).prints("died")
		start(t, "ginbench show "+store).exits(0).prints("^# status failed.* died")
		start(t, "ginbench import "+file+" --store "+store).exits(0).prints("added: 0")
	}
	t.Run("local", func(t *testing.T) { test(t, "") })
	underEachLauncher(t, func(t *testing.T, _ launcher, words string) {
		needs.Time(t)
		test(t, words+" 2")
	})
}

func TestAUsageErrorLeavesTheStoreAndTheFileAsTheyWere(t *testing.T) {
	store, earlier := t.TempDir(), write(t, t.TempDir()+"/record.json", "earlier")
	start(t, "ginbench pingpong --np 3 --store "+store+" -J "+store+"/record.json").exits(2)
	if files := must(os.ReadDir(store)); len(files) != 0 {
		t.Errorf("the store has %v", files)
	}
	start(t, "ginbench pingpong --np 3 -J "+earlier).exits(2)
	if text := string(must(os.ReadFile(earlier))); text != "earlier" {
		t.Errorf("the file has %s", text)
	}
}

func TestTheRecordDoesNotReplaceStandardOutput(t *testing.T) {
	file := t.TempDir() + "/out"
	start(t, script(t, "$ginbench -n 5 -J "+file+" >"+file)).exits(2).says("would replace the file of standard output")
	start(t, script(t, "$ginbench -n 5 -J /dev/stdout >>"+file)).exits(0)
}

func TestAFullDiskLosesNothingElse(t *testing.T) {
	needs.Root(t)
	store := t.TempDir()
	body := fmt.Sprintf(`mount -t tmpfs -o size=64K small %[1]s && $ginbench -n 5 --store %[1]s >/dev/null
		cat /dev/zero >%[1]s/.filler 2>/dev/null
		$ginbench -n 5 --store %[1]s --format json; echo status $?; ls -A %[1]s | wc -l; $ginbench show %[1]s`, store)
	start(t, "unshare --mount "+script(t, body)).exits(0).says("cannot write to the store .*no space").
		prints(`"results": \[`, "^status 1\n2$", "^# status ok")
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

func TestTurnsOfGinbenchItselfNeedItsRecord(t *testing.T) {
	start(t, "ginbench compare --turns 2", ginbench+" -n 5", "true").exits(2).says("add --format json")
}
