package cli

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestTheGate(t *testing.T) {
	base := nights(t, t.TempDir(), 0, "1.15", nearly25...)
	compare := func(flags string, times ...float64) outcome {
		return call(t, "ginbench compare"+base+nights(t, t.TempDir(), 20, "1.16", times...)+" "+flags)
	}
	compare("", 32, 33, 32).exits(3).prints("(?i)regression", `ucx.*\n?.*1\.15.*\n?.*1\.16`)
	compare("--threshold 50", 32, 33, 32).exits(0)
	compare("", 250, 25, 26).exits(4)
	compare("--format markdown", 25, 25.1, 24.9, 25).exits(0)
	compare("--format junit", 25, 25.1, 24.9, 0).exits(1).prints("<failure .*rank 1 died")
	compare("--new_since 2027-01-01", 25).exits(1)
	compare("--threshold 0.05", 25).exits(2).says("write 0.05% or 5%")
	limits := write(t, t.TempDir()+"/limits.toml", "[[limit]]\ntest = \"pingpong\"\nmax_us = 26\n")
	call(t, "ginbench compare --limits "+limits+base).exits(0)
	compare("--limits "+limits, 26.2).exits(3)
	call(t, "ginbench compare"+nights(t, t.TempDir(), 0, "", 25)+nights(t, t.TempDir(), 1, "", 28.25)).exits(4)
	call(t, "ginbench compare"+base+base).exits(4).prints("nothing was compared")
	call(t, "ginbench compare --format junit --pinned"+base+base).exits(4).prints("<error ")
	call(t, "ginbench history"+nights(t, t.TempDir(), 0, "", 25, 26)).exits(4)
	call(t, "ginbench compare"+base+" "+t.TempDir()).exits(2).says("no results")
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

	call(t, "ginbench compare"+store+store+" --new_label library=1.16").exits(3).says("warning: .*old.json")
	rolling := "ginbench compare" + store + store + " --new_last 5 --base_last 10"
	call(t, rolling).exits(0)
	call(t, rolling+" --pinned"+pinned).exits(3)
	call(t, "ginbench compare"+store+store+" --base_until 2026-03-10 --new_since 2026-03-11 --new_until 2026-03-15").exits(0)
	call(t, "ginbench compare"+pinned+store).exits(1).prints("old.json")
	call(t, "ginbench history"+store).exits(0).prints("2026-03-16", `1\.15.*1\.16`)
	page := folder + "/report.html"
	call(t, "ginbench report"+store+" --new_label library=1.16 -o "+page).exits(0)
	if text := string(must(os.ReadFile(page))); !strings.Contains(text, "<svg") || !strings.Contains(strings.ToLower(text), "regression") {
		t.Error("the page lacks its plots or its verdict")
	}
	call(t, "ginbench report"+store+" -o "+folder+"/3.json").exits(2).says("would replace")
}

func TestTheSidesOfOneStoreStayApart(t *testing.T) {
	folder := t.TempDir()
	nights(t, folder, 0, "good", nearly25[:10]...)
	nights(t, folder, 10, "bad", 32, 33, 32, 33)
	store := nights(t, folder, 14, "later", 32, 33, 32, 33, 32, 33, 32, 33, 32, 33)
	compare := func(flags string) outcome { return call(t, "ginbench compare"+store+store+" "+flags) }
	compare("--new_label library=bad --base_last 10").exits(3)
	compare("--base_label library=good").exits(3).prints("^14 new launches against 10")
	compare("--new_last 99").exits(2).says("no launch for the baseline")
	compare("--base_until 2026-03-10T12:00:00Z").exits(3).prints("against 10")
	write(t, folder+"/20260311T115900Z-first.json", `{"format_version": 1, "sta`)
	compare("--new_label library=bad").exits(1).prints("first.json")
	compare("--new_label library=later --base_label library=good").exits(3)
}

func TestTwoCommandsTakeTurns(t *testing.T) {
	folder := t.TempDir()
	osu := func(name string, us int) string {
		return fmt.Sprintf(`printf %s >>%s/order; printf '# OSU MPI Latency Test v5.6\n# Size Latency (us)\n8 %d.%%02d\n' $(wc -c <%[2]s/order)`, name, folder, us)
	}
	call(t, "ginbench compare --turns 6 --store "+folder+"/store", osu("a", 10), osu("b", 13)).exits(3)
	if order := string(must(os.ReadFile(folder + "/order"))); order != "abbaabbaabba" || len(must(os.ReadDir(folder+"/store"))) != 12 {
		t.Errorf("they ran as %s", order)
	}
	call(t, "ginbench compare --turns 2", osu("a", 10), "echo broken >&2; false").exits(1).says("^broken").says("turn 1 of NEW failed")
}

func TestTurnsRefuseEndlessOutput(t *testing.T) {
	for _, endless := range []string{"yes", "yes >&2"} {
		call(t, "ginbench compare --turns 1", endless, endless).exits(2).says("turn 1 of BASE was stopped: .* limit of 64 MiB")
	}
}

func TestTurnsGoOnUntilSettledOrOutOfTime(t *testing.T) {
	osu := func(us string) string {
		return `printf '# OSU MPI Latency Test v5.6\n# Size Latency (us)\n8 %s\n' ` + us
	}
	folder := t.TempDir()
	call(t, "ginbench compare --turns auto --store "+folder, osu("10.00"), osu("13.00")).exits(3).prints("settled after 11 turns")
	call(t, "ginbench compare "+folder+" "+folder+" --new_label side=new").exits(3).prints("paired turn by turn")
	call(t, "ginbench compare --across label:side --format json "+folder).exits(0).prints(`"change": 0.(3|299)`, `"verdict": "regression"`)
	call(t, "ginbench compare --turns auto --budget 1ms", osu("10.00"), osu("10.00")).exits(4).prints("allowed 1 turn")
	call(t, "ginbench compare --budget 1s a b").exits(2).says("only with --turns")
	call(t, "ginbench compare --turns auto --budget 0s a b").exits(2).says("--budget")
	call(t, "ginbench compare --across colour "+folder).exits(2).says("label:NAME")
	call(t, "ginbench compare --across label:side --new_last 3 "+folder).exits(2).says("chooses the baseline itself")
}

func TestTurnsWithNoRowInCommonEndAtOnce(t *testing.T) {
	folder := t.TempDir()
	on := func(transport string, us int) string {
		return fmt.Sprintf(`printf . >>%s/ran; echo '{"format_version": 1, "status": "ok", "results": `+
			`[{"test": "pingpong", "transport": "%s", "time_us": {"mean": %d, "median": %[3]d}}]}'`, folder, transport, us)
	}
	for _, turns := range []string{"30", "auto"} {
		call(t, "ginbench compare --turns "+turns, on("shm", 1), on("tcp", 5)).exits(1).prints("--across transport")
		call(t, "ginbench compare --across transport --format junit --turns "+turns, on("shm", 1), on("shm", 5)).exits(4).prints("<error .*only one transport")
	}
	if ran := must(os.ReadFile(folder + "/ran")); len(ran) != 8 {
		t.Errorf("%d launches", len(ran))
	}
	call(t, "ginbench compare --turns 4 --across transport", on("shm", 1), on("tcp", 5)).exits(0).prints(`regression: .*\+400.0% for tcp against shm`)
}

func TestDatesInTheFutureChooseNoLaunches(t *testing.T) {
	folder := t.TempDir()
	nights(t, folder, -400, "", nearly25...)
	nights(t, folder, -300, "slow", 50, 51, 50, 51, 50)
	store := nights(t, folder, 100*365, "", nearly25[:5]...)
	call(t, "ginbench compare"+store+store+" --new_last 5").exits(1).prints(`5 launches are dated in the future, from\s+2126-02-05`)
	call(t, "ginbench compare"+store+store+" --new_label library=slow").exits(3).prints("dated in the future")
}

func TestMoESizesAreInTokens(t *testing.T) {
	folder := t.TempDir()
	for night := range 24 {
		us := float64(100+50*(night/12)) + float64(night%3)
		row := func(tokens int) string {
			return fmt.Sprintf(`{"test": "moe", "count": %d, "bytes": %d, "time_us": {"mean": %g}}`, tokens, tokens*14336, us)
		}
		write(t, fmt.Sprint(folder, "/", night, ".json"), fmt.Sprintf(
			`{"format_version": 1, "status": "ok", "started": "2026-03-%02dT12:00:00Z", "results": [%s, %s]}`, night+1, row(1), row(128)))
	}
	sides := "ginbench compare " + folder + " " + folder + " --new_last 12"
	call(t, sides).exits(3).prints("1 to 128 tokens", `tokens +figure`, ` 128 +mean`)
	call(t, sides+" --only token$ --format json").exits(3).prints(`"token_bytes": 14336`, "of 1 row")
	call(t, "ginbench history "+folder).exits(0).prints("1 to 128 tokens")
	call(t, "ginbench report "+folder+" --new_last 12 -o "+folder+"/page.html").exits(0)
	if page := string(must(os.ReadFile(folder + "/page.html"))); strings.Contains(page, "bytes") || !strings.Contains(page, ">tokens</text>") {
		t.Error("the page does not give its sizes in tokens")
	}
}

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	folder := t.TempDir()
	call(t, "ginbench show "+write(t, folder+"/empty.log", "nothing here\n")).exits(2).says("empty.log")
	call(t, "ginbench import "+folder+"/absent --store "+folder+"/third").exits(2).says("absent")
}
