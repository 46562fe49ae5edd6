package e2e_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/ginbench/ginbench/results"
)

// trouble is one run of the campaign. It follows from the seed and its number.
type trouble struct {
	kind       string
	host, rail int
	// It starts some time after a stage has, or with none before the run.
	stage results.StageName
	delay time.Duration
}

func drawTrouble(seed, number uint64) trouble {
	random := rand.New(rand.NewPCG(seed, number))
	kinds := []string{"throttle", "loss", "link down", "flapping", "throttle on and off", "kill", "stop"}
	stages := []results.StageName{results.StagePairs, results.StageCheck, results.StageCollectives, results.StageWatch}
	f := trouble{kinds[random.IntN(len(kinds))], 1 + random.IntN(4), random.IntN(2), stages[random.IntN(len(stages))], time.Duration(random.IntN(300)) * time.Millisecond}
	if number%3 == 0 {
		return trouble{kind: "healthy"}
	}
	if random.IntN(5) == 0 && f.kind != "kill" && f.kind != "stop" && f.kind != "flapping" {
		f.stage = ""
	}
	return f
}

// inject returns when the fault is there, and a function that ends it.
func (f trouble) inject(t *testing.T, h hosts, signal func(string)) (end func()) {
	cut, throttle := fmt.Sprint("cut n", f.host, " ", f.rail), fmt.Sprint("throttle n", f.host, " 200mbit ", f.rail)
	fault := map[string]string{"throttle": throttle, "loss": fmt.Sprint("lose n", f.host, " 1"), "link down": cut, "flapping": cut, "throttle on and off": throttle}[f.kind]
	if fault == "" {
		signal(map[string]string{"kill": "KILL", "stop": "STOP"}[f.kind])
		return func() {}
	}
	h.do(t, fault)
	on, stop, stopped := map[string]time.Duration{"flapping": time.Second / 2, "throttle on and off": 3 * time.Second}[f.kind], make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for turn := 0; on > 0; turn++ {
			select {
			case <-stop:
				return
			case <-time.After([]time.Duration{on, time.Second}[turn%2]):
				h.do(t, []string{"mend", fault}[turn%2])
			}
		}
	}()
	return func() {
		close(stop)
		<-stopped
		h.do(t, "mend")
	}
}

// The campaign requires that no healthy node is drained alone and no fault is accepted. How many faults are named
// exactly depends on how idle the machine is, so that is required only of a long one, which
// also has the default threshold.
func TestAcceptanceCampaign(t *testing.T) {
	runs := must(strconv.ParseUint(cmp.Or(os.Getenv("GINBENCH_CAMPAIGN_RUNS"), "3"), 10, 32))
	seed := must(strconv.ParseUint(cmp.Or(os.Getenv("GINBENCH_CAMPAIGN_SEED"), "1"), 10, 64))
	h, counts, faults, exact := ownCluster(t, 4, 2), map[string]int{}, 0, 0
	flags, long := " --hosts n[1-4] -e 1K -T 4 --duration 3500ms"+linkLimit(t, 0.05), runs >= 60
	if long {
		flags += " --threshold 30"
	}
	for number := range runs {
		f, end, began := drawTrouble(seed, number), func() {}, time.Now()
		if f.kind != "healthy" && f.stage == "" {
			end = f.inject(t, h, nil)
		}
		a := accept(t, fmt.Sprintf("%s/run env GINBENCH_RSH=%[1]s/rsh", h), flags)
		if f.stage != "" {
			ranks := a.reaches(f.stage)
			time.Sleep(f.delay)
			end = f.inject(t, h, func(name string) { a.signal(name, ranks[f.host-1].PID) })
		}
		injected := time.Now()
		a.exits(anyStatus)
		end()
		record := a.recordIn(a.file)
		got, victim := cmp.Or(record.Acceptance, &results.Acceptance{Verdict: results.CannotTell}), fmt.Sprint("n", f.host)
		outcome := string(got.Verdict)
		switch named := slices.ContainsFunc(got.Drain, func(d results.Drain) bool { return d.Node == victim }); {
		case got.TooNoisy:
			outcome = "too noisy"
		case got.DrainList == victim:
			outcome, exact = "named exactly", exact+1
		case named:
			outcome = "named, with healthy nodes"
		case got.DrainList != "":
			outcome = "healthy nodes drained"
			t.Errorf("run %d, %+v: drains %+v", number, f, got.Drain)
		case !long && f.stage != "" && record.Finished.Sub(injected) < 2*time.Second:
			outcome = "came too late" // on a busy machine
		case f.kind != "healthy" && got.Verdict == results.Accepted:
			t.Errorf("run %d, %+v: accepted", number, f)
		case f.kind == "healthy" && got.Verdict == results.Rejected && long:
			t.Errorf("run %d: healthy, and rejected", number)
		}
		if f.kind != "healthy" {
			faults++
		}
		counts[f.kind+": "+outcome]++
		t.Logf("run %d, %+v: %s, in %.1f s", number, f, outcome, time.Since(began).Seconds())
		if outcome != "named exactly" && outcome != "accepted" {
			t.Logf("%s %+v", got.Summary, got.Drain)
		}
	}
	for _, outcome := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%3d  %s", counts[outcome], outcome)
	}
	t.Logf("%d of %d faults named exactly", exact, faults)
	if long && 10*exact < 9*faults {
		t.Error("that is under 90%")
	}
}
