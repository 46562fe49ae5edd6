package run

import (
	"slices"
	"time"

	"github.com/ginbench/ginbench/results"
)

// planStages gives the record the whole schedule of an acceptance.
func (r *recorder) planStages(stages []results.Stage) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.record.Stages = stages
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
	}
}
