package run

import (
	"fmt"
	"slices"
	"time"

	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

// planStages gives the record the whole schedule of an acceptance.
func (r *recorder) planStages(stages []results.Stage) {
	r.edit(func(record *results.Record) { record.Stages = stages })
}

// beginStage announces a stage of the schedule. It is now expected to take so long.
func (r *recorder) beginStage(name results.StageName, expected time.Duration) {
	r.changeStage(name, func(s *results.Stage) { s.Started, s.ExpectedS = time.Now().UTC(), expected.Seconds() })
}

// endStage is called only for a stage that has run to its end.
func (r *recorder) endStage(name results.StageName) {
	r.changeStage(name, func(s *results.Stage) { s.Finished = time.Now().UTC() })
}

func (r *recorder) changeStage(name results.StageName, change func(*results.Stage)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.IndexFunc(r.record.Stages, func(s results.Stage) bool { return s.Name == name }); i >= 0 && !r.finished {
		change(&r.record.Stages[i])
		r.checkpoint()
		r.showStage(time.Now())
	}
}

// A log gets a line when a stage begins, and again after a tenth of the run or this long, whichever is longer.
const minStageGap = 30 * time.Second

// showStage says which stage is running, and how long the run has left.
func (r *recorder) showStage(now time.Time) {
	stages := r.record.Stages
	i := len(stages) - 1
	for i >= 0 && stages[i].Started.IsZero() {
		i--
	}
	if i < 0 || !stages[i].Finished.IsZero() || !r.leader || r.finished {
		return
	}
	later := time.Duration(0)
	for _, s := range stages[i+1:] {
		later += time.Duration(s.ExpectedS * float64(time.Second))
	}
	left := time.Duration(stages[i].ExpectedS*float64(time.Second)) - now.Sub(stages[i].Started)
	gap := max(minStageGap, (now.Sub(r.record.Started)+max(left, 0)+later)/10)
	begins := r.lastStageLine.Before(stages[i].Started)
	if !begins && !r.isProgressDue(now) && (r.terminal || now.Sub(r.lastStageLine) < gap) {
		return
	}
	line := fmt.Sprintf("ginbench: stage %d of %d, %s: ", i+1, len(stages), stages[i].Name)
	if left >= 0 || begins {
		line += "about " + roughly(left+later) + " left"
	} else {
		line += roughly(-left) + " longer than expected so far" + text.If(later > 0, ", and about "+roughly(later)+" left after it")
	}
	if r.lastStageLine = now; r.terminal {
		r.showProgress(now, line)
	} else {
		_, _ = fmt.Fprintln(r.Stderr, line)
	}
}

func roughly(d time.Duration) string {
	switch minutes := int(d.Round(time.Minute).Minutes()); {
	case d < 2*time.Minute:
		return fmt.Sprintf("%.0f s", max(d.Seconds(), 1))
	case minutes < 120:
		return fmt.Sprintf("%d min", minutes)
	default:
		return fmt.Sprintf("%d h %d min", minutes/60, minutes%60)
	}
}
