package run

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/ginbench/ginbench/internal/bench/doctor"
	"github.com/ginbench/ginbench/internal/bench/pairs"
	"github.com/ginbench/ginbench/internal/results/acceptance"
	"github.com/ginbench/ginbench/internal/results/compare"
	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/results/report"
	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
)

// Accept does the other works in turn, into one record, and judges that.
type Accept struct {
	Pairs       Pairs
	Check       Check
	Collectives []Collective
	GPUBytes    int // if not 0, one more size for collectives on GPUs
	LimitsFile  string
	Page        string
	Began       time.Time

	// The work may still be running when a failed job is judged.
	mu    sync.Mutex
	terms acceptance.Terms
	own   string // this rank's host, once it has joined
	page  *format.File
}

func (a *Accept) change(change func(*acceptance.Terms)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change(&a.terms)
}

// validate reads and writes files on rank 0 alone, since they may be only on its host.
func (a *Accept) validate(job fabric.Job) (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.own, a.terms.Threshold = job.Host(job.Rank()), a.Pairs.Threshold
	for _, ranks := range ranksByHost(job) {
		a.terms.Hosts = append(a.terms.Hosts, acceptance.Host{Name: job.Host(ranks[0])})
	}
	if job.Size() == 1 {
		return Usagef("accept needs at least 2 ranks: start one for each GPU of each node")
	}
	if job.Rank() == 0 && a.LimitsFile != "" {
		if a.terms.Limits, err = compare.ReadLimits(a.LimitsFile); err != nil {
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
	a.change(func(t *acceptance.Terms) {
		a.Pairs.MinShare, t.OnlyHost = acceptance.PairShare(t.Limits), !a.Pairs.triesGPU(r) || !r.Transport.IsAuto() || r.Interface != "" || r.NIC != ""
	})
	for _, stage := range []struct {
		acceptance.Stage
		run func(*rank) error
	}{
		{acceptance.Doctor, a.doctor},
		{acceptance.Pairs, a.pairs},
		{acceptance.Checks, func(r *rank) error { return r.onOwnThread(a.Check) }},
		{acceptance.Collectives, func(r *rank) error { return a.collectives(r, Split{}) }},
		{acceptance.Rails, a.rails},
	} {
		if err := a.checkpoint(r.recorder); err != nil {
			return err
		}
		if err := stage.run(r); err != nil {
			return err
		}
		dead := r.recorder.hasDeadPair()
		a.change(func(t *acceptance.Terms) { t.Done, dead = stage.Stage, dead || t.RailOnly })
		// Over a dead link, or from one rail to another that it cannot reach, all that follows could only wait.
		if dead, err := fabric.Broadcast(r.job, dead); dead || err != nil {
			return err
		}
	}
	return nil
}

func (a *Accept) pairs(r *rank) error {
	work := a.Pairs
	work.TryRails = true
	work.tell = func(found pairs.Findings) {
		a.change(func(t *acceptance.Terms) { t.RailOnly = found.RailOnly })
	}
	return r.onOwnThread(work)
}

// onOwnThread runs a work on a thread of its own, since it may pin that for good. What the work finds is in the record,
// and is no error here.
func (r *rank) onOwnThread(work Work) error {
	earlier, threads, done := slices.Clone(r.recorder.ranks()), runtime.GOMAXPROCS(0), make(chan error)
	go func() {
		part := *r
		part.Work = work
		err := work.run(&part)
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
	return r.recorder.update(func(record *results.Record) {
		for i, rank := range earlier { // not every work uses them
			now := &record.Ranks[i]
			now.GPU, now.NIC = cmp.Or(now.GPU, rank.GPU), cmp.Or(rank.NIC, now.NIC)
		}
	}, func() error { return nil })
}

func (r *recorder) hasDeadPair() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.record.Suspects, func(s results.Suspect) bool { return s.Dead })
}

// doctor also learns what each host has.
func (a *Accept) doctor(r *rank) error {
	r.recorder.SetSubject("doctor")
	defer r.recorder.SetSubject("")
	checks, err := r.examine()
	for _, c := range checks {
		err = cmp.Or(err, r.recorder.AddCheck(c))
	}
	if err != nil {
		return err
	}
	type member struct {
		Rank results.Rank
		Host acceptance.Host
	}
	host := r.job.Host(r.job.Rank())
	members, err := fabric.Gather(r.job, member{thisRank(doctor.Request{Host: host, Rank: r.job.Rank()}), inventory(host)})
	if members == nil {
		return err
	}
	var ranks []results.Rank
	for _, m := range members {
		ranks = append(ranks, m.Rank)
	}
	r.recorder.setRanks(ranks)
	a.change(func(t *acceptance.Terms) {
		for i, ranks := range ranksByHost(r.job) {
			t.Hosts[i] = members[ranks[0]].Host
		}
	})
	return nil
}

func inventory(name string) acceptance.Host {
	tree := topology.Read(topology.Sysfs)
	return acceptance.Host{Name: name, Node: slurmNode(), GPUs: len(tree.GPUs), Ports: fabricPorts(tree), Dump: topology.Root() != topology.Sysfs}
}

func (a *Accept) collectives(r *rank, split Split) error {
	large := a.GPUBytes > 0 && a.Collectives[0].allowsGPU(r)
	if large {
		absent, err := fabric.AbsentAnywhere(r.job, pickGPU(r.job).absent)
		large = absent == nil
		if err != nil {
			return err
		}
	}
	for _, c := range a.Collectives {
		c.Split = split
		if large {
			c.Plan.Sizes = append(slices.Clone(c.Plan.Sizes), a.GPUBytes)
		}
		if err := r.onOwnThread(c); err != nil {
			return err
		}
	}
	return nil
}

// rails does nothing where a rail would be the whole job, or a single rank.
func (a *Accept) rails(r *rank) error {
	hosts := ranksByHost(r.job)
	if len(hosts) == 1 || len(hosts) == r.job.Size() {
		return nil
	}
	for _, split := range []Split{{"MOD", len(hosts[0])}, {"DIV", len(hosts)}} {
		if !slices.ContainsFunc(hosts, func(ranks []int) bool {
			for place, rank := range ranks {
				if split.colour(rank) != place {
					return true
				}
			}
			return len(ranks) != len(hosts[0])
		}) {
			return a.collectives(r, split)
		}
	}
	a.change(func(t *acceptance.Terms) {
		t.NoRails = "the ranks are spread unevenly over the hosts, and form no rails"
	})
	return nil
}

// ranksByHost is in the order of the hosts' first ranks.
func ranksByHost(job fabric.Job) (hosts [][]int) {
	numbers := map[string]int{}
	for rank := range job.Size() {
		number, known := numbers[job.Host(rank)]
		if !known {
			number, numbers[job.Host(rank)], hosts = len(hosts), len(hosts), append(hosts, nil)
		}
		hosts[number] = append(hosts[number], rank)
	}
	return hosts
}

// checkpoint writes the page so far, or a job that is killed outright would leave an earlier run's verdict.
func (a *Accept) checkpoint(r *recorder) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if a.page == nil || a.page.IsStream() || r.finished {
		return nil
	}
	record := r.record
	return a.judge(&record)
}

// hasFinalPage reports whether another rank of this launch has given the verdict. Only such a page is newer than the launch.
func (a *Accept) hasFinalPage() bool {
	info, err := os.Stat(a.Page)
	return err == nil && info.Mode().IsRegular() && !info.ModTime().Before(a.Began)
}

func (a *Accept) judge(record *results.Record) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	terms, lost := a.terms, a.lostHosts(record.Failure)
	// A rank that has lost touch with rank 0 may be the one that is cut off. But one that can name a host that never
	// joined has heard from the rest, and knows best.
	yields := a.page == nil && (a.own != "" || lost == nil) && a.hasFinalPage()
	if lost != nil && record.Failure.Is(results.FailureDied) {
		// When a job is killed, some ranks see others die first. So only a rank that outlives them accuses them.
		early := *record
		early.Finished, early.Acceptance = time.Time{}, acceptance.Judge(record, terms)
		if !yields && (a.page == nil || !a.page.IsStream()) {
			_ = a.writePage(&early) // the next attempt reports a failure
		}
		time.Sleep(500 * time.Millisecond)
	}
	terms.Lost = lost
	record.Acceptance = acceptance.Judge(record, terms)
	if yields {
		return nil
	}
	return a.writePage(record)
}

func (a *Accept) writePage(record *results.Record) (err error) {
	if a.Page == "" {
		return nil
	}
	if a.page == nil {
		if a.page, err = format.OpenFile(a.Page); err != nil {
			return err
		}
	}
	var page bytes.Buffer
	if err := report.WriteAcceptance(&page, record); err != nil {
		return fmt.Errorf("-o: %w", err)
	}
	var modified time.Time
	if record.Finished.IsZero() {
		modified = a.Began.Add(-time.Hour) // before any rank began, by any host's clock
	}
	return a.page.ReplaceDated(page.Bytes(), modified)
}
