package run

import (
	"cmp"
	"errors"
	"fmt"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/ginbench/ginbench/internal/bench"
	"github.com/ginbench/ginbench/internal/bench/hostprobe"
	"github.com/ginbench/ginbench/internal/launch"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport"
)

// rank is this process's part in a job.
type rank struct {
	Options
	job      *launch.Job
	group    *fabric.Group // nil unless the job is split
	recorder *recorder

	rdmaUnusable error // why the ranks have fallen back on TCP, if they have
	// port, if not empty, takes the place of the flags' NIC for the host transport, or with overTCP of their interface.
	port    string
	overTCP bool
}

// resultError is what rank 0 finds wrong with the results once every rank has finished. The other ranks
// exit with 0, or a launcher would kill rank 0 before it had printed this.
type resultError struct{ error }

func (e resultError) Unwrap() error { return e.error }

// errSuspect ends a run that went well, and found something.
var errSuspect = resultError{errors.New("there is a suspect")}

// orderly reports whether the ranks can still leave the job together after an error.
func orderly(err error) bool { return isUsage(err) || errors.As(err, &resultError{}) }

// main returns the status to exit with.
func (r *rank) main(usage error) int {
	switch launched := r.job.Launcher() != "local"; {
	case usage != nil:
	case launched && r.Ranks != 0 && !r.job.IsNode():
		usage = Usagef("--np starts ranks of its own, but a launcher has already started this job; leave one of them out")
	case launched && r.Launches > 1 && r.job.Launcher() != "ssh":
		usage = Usagef("--repeat does not work under a launcher; repeat the launcher instead: for i in $(seq %d); do mpirun ...; done", r.Launches)
	default:
		usage = r.recorder.open()
	}
	if usage != nil && r.job.Launcher() == "nodes" { // the others may be minutes away, and have logs of their own
		return Complain(r.Stderr, usage)
	}
	timeout := r.Timeout
	if usage != nil {
		timeout = 5 * time.Second
	}

	r.job.SetRanksPerTask(ranksPerTask(r.Work))
	ctx, _ := sys.UntilSignalled() // for the rest of the process
	signal.Ignore(syscall.SIGPIPE) // or a closed pipe would kill it before it has saved its record
	if usage == nil {
		r.recorder.renew()
	}
	err := r.job.Join(ctx, timeout)
	if err == nil {
		err = r.untilFailure(usage)
	} else if usage != nil {
		err = usage
	}
	if isUsage(err) { // now, since a launcher may kill this rank once another has left
		r.recorder.discard()
	}
	var leaving error
	if err == nil || orderly(err) {
		leaving = r.job.Leave()
	}
	status := r.recorder.conclude(err, leaving)
	if r.job.Launcher() == "nodes" && errors.Is(cmp.Or(err, leaving), launch.ErrReportedByPeer) {
		_, _ = fmt.Fprintln(r.Stderr, "ginbench:", redact(cmp.Or(err, leaving).Error())) // each host has a log of its own
	}
	_ = r.job.Close() // its error is the job's, which has been reported
	return status
}

// untilFailure does not wait for the work once the job has failed, since it may be stuck in a library.
func (r *rank) untilFailure(usage error) error {
	done := make(chan error, 1)
	go func() {
		err := validateJob(r.job, r.Options, usage)
		if err == nil {
			err = r.recorder.shareStart(r.job)
		}
		if err == nil {
			err = r.Work.run(r)
		}
		if err != nil && !orderly(err) {
			err = r.peers().Abort(err)
		}
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-r.job.Failed():
		return r.job.Err()
	}
}

// onHostTransport opens the transport that the ranks have besides any back end, for as long as use takes.
// After a failure it stays open, since closing it would wait for the other ranks.
func (r *rank) onHostTransport(deviceMemory bool, use func(*transport.Domain) error) error {
	domain, err := r.open(r.transportOptions(r.Transport.host(), deviceMemory))
	if err != nil {
		return err
	}
	return r.using(domain, use)
}

func (r *rank) using(domain *transport.Domain, use func(*transport.Domain) error) error {
	path := domain.Describe()
	if r.Interface != "" && sharesMemory(domain) {
		r.recorder.Warn("--interface is unused, because the ranks share memory; add --transport tcp to use it")
	}
	r.recorder.addLibrary(path.Library)
	r.useNIC(domain)
	if err := use(domain); err != nil {
		return err
	}
	return domain.Close()
}

// begin starts the output. The hosts are counted after that, so that their names have been printed.
func (r *rank) begin(transport string) error {
	if err := r.checkPath(transport); err != nil {
		return err
	}
	if err := r.recorder.start(transport); err != nil {
		return err
	}
	return checkHosts(r.job, r.Hosts)
}

// measure places the ranks, says where they are, and runs the plan.
func (r *rank) measure(plan bench.Plan, site bench.Site, transport string, own ownGPU) error {
	// One more than the measuring threads, so that the job's own channel never waits for them.
	runtime.GOMAXPROCS(plan.Threads() + 1)
	site.Job, site.Clock = r.peers(), sys.MeasureClock()
	r.useBackEnd(transport, site.Domain)
	here, err := place(r.job, plan.Threads(), site.Clock, own, r.recorder)
	if err != nil {
		return err
	}
	r.recorder.setGroups(r.group)
	if plan.Load != "" {
		r.warnOfLoad()
	}
	site.CPUs, site.Yield = here.CPUs, here.SharesCPU
	if err := sys.CheckMemory(int64(plan.WindowBytes()) * int64(here.MachineMates)); err != nil {
		return err
	}
	if site.Prober, err = hostprobe.Open(r.job, site.Clock, here.CPUs[0], here.SharesCPU); err != nil {
		return err
	}
	r.recorder.timestamps = r.recorder.timestamps || plan.Duration > 0
	if err := r.begin(transport); err != nil {
		return err
	}
	return bench.Run(site, plan, r.recorder)
}
