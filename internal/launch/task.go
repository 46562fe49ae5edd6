package launch

import (
	"time"

	"github.com/ginbench/ginbench/internal/launch/control"
)

// SetRanksPerTask has each process that a launcher has started become the first of so many consecutive ranks, and start the
// others when it joins. Every rank calls it before Join, and it has no effect on those that [Spawn] has started.
func (j *Job) SetRanksPerTask(ranks int) {
	if j.launcher.name != launcherLocal {
		j.perTask = max(ranks, 1)
	}
}

// startRestOfTask renumbers this process as the first of its task's ranks, and starts the others. The
// launcher knows nothing of them: they get the hub's endpoint from us.
func (j *Job) startRestOfTask(endpoint control.Endpoint) (err error) {
	if !j.isNode {
		j.rank, j.size = j.rank*j.perTask, j.size*j.perTask
	}
	j.rest, err = supervise(j.rank+1, j.perTask-1, j.size, endpoint)
	return err
}

// awaitRestOfTask gives them time to report a failure, since the launcher ends the task with this process.
func (j *Job) awaitRestOfTask() {
	if j.rest != nil {
		j.rest.giveUp = time.After(control.GracePeriod)
		j.rest.wait(nil)
		j.rest = nil
	}
}
