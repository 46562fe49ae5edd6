package run

import (
	"cmp"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/ginbench/ginbench/internal/bench/hosts"
	"github.com/ginbench/ginbench/internal/results/acceptance"
	"github.com/ginbench/ginbench/internal/results/compare"
	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
)

// Accept does the other works in turn, into one record, and judges that.
type Accept struct {
	Pairs       *Pairs
	Check       Check
	Collectives []Collective
	Saturate    bool // on GPUs, add a size that is large enough for bandwidth to decide
	LimitsFile  string
	Page        string
	Began       time.Time

	schedule
	railOnly  bool
	firstRail string            // this host's NIC on it, if the fabric is rail-only
	suspects  []results.Suspect // on rank 0

	// The work may still be running when a failed job is judged.
	mu      sync.Mutex
	hosts   []results.Host // only their names, once this rank has joined
	own     string
	silence time.Duration // the job's timeout
	pinger  pinger
	lost    *[]string // once they have been worked out
	page    *format.File
}

// searchTime is how long the pairs are watched for the cause of a slow collective, which may come and go.
const searchTime = 10 * time.Second

// validate reads and writes files on rank 0 alone, since they may be only on its host.
func (a *Accept) validate(job fabric.Job) (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.own, a.silence = job.Host(job.Rank()), job.Timeout()
	for _, ranks := range ranksByHost(job) {
		a.hosts = append(a.hosts, results.Host{Name: job.Host(ranks[0])})
	}
	if job.Size() == 1 {
		return Usagef("accept needs at least 2 ranks: start one for each GPU of each node")
	}
	if job.Rank() == 0 && a.LimitsFile != "" {
		if a.Pairs.Limits, err = compare.ReadLimits(a.LimitsFile); err != nil {
			return Usagef("--limits: %w", err)
		}
	}
	if job.Rank() == 0 && a.Page != "" {
		if a.page, err = format.OpenFile(a.Page); err != nil {
			return Usagef("-o: %w", err)
		}
	}
	return Doctor{}.validate(job)
}

func (a *Accept) run(r *rank) error {
	if err := a.exchangeAddresses(r); err != nil {
		return err
	}
	if err := a.plan(r); err != nil {
		return err
	}
	work := map[results.StageName]func(*rank) error{
		results.StageDoctor:      a.doctor,
		results.StagePairs:       a.pairs,
		results.StageCheck:       func(r *rank) error { return a.overAll(r).onOwnThread(a.Check, a.Check.run) },
		results.StageCollectives: func(r *rank) error { return a.collectives(r, Split{}, nil) },
		results.StageRails:       func(r *rank) error { return a.collectives(r, a.rails, nil) },
	}
	stages := a.stages()
	r.recorder.planStages(slices.Clone(stages))
	for _, stage := range stages[:len(stages)-1] {
		if err := a.stage(r, stage.Name, a.expected(stage.Name), work[stage.Name]); err != nil {
			return err
		}
		// Over a dead link, all that follows but the pairs could only wait.
		dead, err := fabric.Broadcast(r.job, slices.ContainsFunc(a.suspects, func(s results.Suspect) bool { return s.Dead && s.Pairs > 0 }))
		if err != nil || dead && a.Pairs.Duration == 0 {
			return err
		} else if dead {
			break
		}
	}
	return a.watch(r)
}

func (a *Accept) stage(r *rank, name results.StageName, expected time.Duration, work func(*rank) error) (err error) {
	if err := a.checkpoint(r.recorder); err != nil {
		return err
	}
	r.recorder.beginStage(name, expected)
	a.Pairs.watch.abortWith(nil)
	if name != results.StagePairs && name != results.StageWatch { // only pairs can say which link is dead
		a.Pairs.watch.abortWith(r.job.Abort)
	}
	if err := work(r); err != nil {
		return err
	}
	a.Pairs.watch.abortWith(nil)
	if name != results.StageDoctor {
		if a.suspects, err = a.Pairs.notePorts(r, name); err != nil {
			return err
		}
	}
	r.recorder.endStage(name)
	return nil
}

// survey measures the pairs for at least a duration, or for up to search until it finds a faulty host.
func (a *Accept) survey(r *rank, duration, search time.Duration) error {
	options := a.Pairs.Options
	options.Duration, options.Search = duration, search
	return r.onOwnThread(a.Pairs, func(r *rank) error { return a.Pairs.measure(r, options) })
}

func (a *Accept) pairs(r *rank) error {
	err := a.survey(r, 0, 0)
	if err == nil {
		a.railOnly, err = fabric.Broadcast(r.job, a.Pairs.survey.RailOnly)
	}
	if err != nil || !a.railOnly {
		return err
	}
	nics, err := r.job.AllGather([]byte(a.Pairs.nic))
	if err == nil {
		a.firstRail = string(nics[hosts.LocalRanks(r.job)[0]])
	}
	return err
}

// watch measures the pairs again, to find a fault that began since. If a collective was much slower than the pairs
// predict, it searches for longer. If that finds no cause, it measures the collective again.
func (a *Accept) watch(r *rank) error {
	var own struct {
		Short  []acceptance.Collective
		Search time.Duration
	}
	if r.job.Rank() == 0 {
		record := r.recorder.snapshot()
		own.Short = acceptance.Short(&record, a.Pairs.Terms)
		if a.Pairs.Duration == 0 && (own.Short != nil || a.Pairs.survey.Dipped()) {
			own.Search = searchTime
		}
	}
	plan, err := fabric.Broadcast(r.job, own)
	if err != nil {
		return err
	}
	return a.stage(r, results.StageWatch, max(a.expected(results.StageWatch), plan.Search), func(r *rank) error {
		if err := a.survey(r, a.Pairs.Duration, plan.Search); err != nil {
			return err
		}
		suspects, err := a.Pairs.notePorts(r, results.StageWatch)
		if err != nil {
			return err
		}
		if found, err := fabric.Broadcast(r.job, len(suspects) > 0); err != nil || found || plan.Short == nil {
			return err
		}
		a.Pairs.watch.abortWith(r.job.Abort)
		if err := a.collectives(r, Split{}, plan.Short); err != nil {
			return err
		}
		return a.collectives(r, a.rails, slices.DeleteFunc(plan.Short, func(c acceptance.Collective) bool { return !c.ByRail }))
	})
}

// onOwnThread runs a work on a thread of its own, since it may pin that for good. What the work finds is in the record,
// and is no error here.
func (r *rank) onOwnThread(work Work, run func(*rank) error) error {
	earlier, threads, done := slices.Clone(r.recorder.ranks()), runtime.GOMAXPROCS(0), make(chan error)
	go func() {
		part := *r
		part.Work = work
		err := run(&part)
		if err != nil && !orderly(err) {
			err = part.peers().Abort(err)
		}
		done <- err
	}()
	err := <-done
	runtime.GOMAXPROCS(threads)
	if err != nil && !errors.As(err, &resultError{}) {
		return err
	}
	r.recorder.update(func(record *results.Record) {
		for i, rank := range earlier { // a work that uses no GPU or NIC must not take them out of the record
			now := &record.Ranks[i]
			now.GPU, now.NIC, now.Group = cmp.Or(now.GPU, rank.GPU), cmp.Or(rank.NIC, now.NIC), cmp.Or(now.Group, rank.Group)
		}
	})
	return nil
}

func (a *Accept) doctor(r *rank) error {
	r.recorder.SetSubject("doctor")
	defer r.recorder.SetSubject("")
	if root := topology.Root(); root != topology.Sysfs {
		r.recorder.addVariable("GINBENCH_SYSFS", root)
	}
	checks, ranks, err := r.examine()
	if err != nil {
		return err
	}
	return r.recorder.addChecks(checks, ranks)
}

// overAll gives a rank whose host transport reaches every other. On a rail-only fabric that keeps to the first rail,
// whereas NCCL chooses for itself.
func (a *Accept) overAll(r *rank) *rank {
	if !a.railOnly {
		return r
	}
	on := *r
	on.port, on.overTCP = a.firstRail, a.Pairs.overTCP
	return &on
}

// collectives measures them all. If again is not nil, it measures only those listed, at their largest size.
func (a *Accept) collectives(r *rank, split Split, again []acceptance.Collective) error {
	byRail := split != Split{}
	if byRail && a.railOnly && !a.onGPU { // the host's would all take the first rail
		return nil
	}
	for _, c := range a.Collectives {
		name := acceptance.Collective{Test: string(c.Kind), ByRail: byRail}
		if again != nil && !slices.Contains(again, name) || a.railOnly && a.onGPU && name == (acceptance.Collective{Test: "alltoall"}) {
			continue
		}
		c.Split, c.Plan.Sizes = split, a.sizesOf(byRail)
		// As under the names of nccl-tests, a large array is checked once, since that takes far longer than the calls.
		c.NCCLTests = a.onGPU && a.Saturate
		if again != nil {
			c.Plan.Sizes = c.Plan.Sizes[len(c.Plan.Sizes)-1:]
		}
		before := len(r.recorder.snapshot().Results)
		err := a.overAll(r).onOwnThread(c, c.run)
		r.recorder.update(func(record *results.Record) {
			for i := before; again != nil && i < len(record.Results); i++ {
				record.Results[i].Cycle = 1
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func ranksByHost(job fabric.Job) [][]int { return hosts.Group(hosts.Names(job)) }
