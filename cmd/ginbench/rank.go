package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/launch"
	"github.com/ginbench/ginbench/transport"
)

// runRank is the life of one rank, and returns the status to exit with. A rank that has found a
// mistake in its command line joins all the same, so that the job reports it once and ends cleanly.
func runRank(job *launch.Job, r request, mistake error) int {
	report := newReport(r, job.Launcher(), job.Rank() == 0)
	timeout := time.Duration(r.timeout * float64(time.Second))
	if mistake == nil && r.ranks != 0 && job.Launcher() != "local" {
		mistake = usagef("--np starts ranks of its own, but a launcher has already started this job; leave one of them out")
	}
	if mistake == nil && r.launches > 1 && job.Launcher() != "local" {
		mistake = usagef("--repeat cannot make fresh launches inside one; repeat the launcher: for i in $(seq %d); do mpirun ...; done", r.launches)
	}
	if mistake == nil {
		mistake = report.openFile()
	}
	if mistake != nil {
		timeout = 5 * time.Second
	}

	err := job.Join(untilSignalled(), timeout)
	switch {
	case err == nil:
		err = untilFailure(job, func() error { return work(job, r, report, mistake) })
	case mistake != nil:
		err = mistake
	}
	if err == nil || orderly(err) {
		err = cmp.Or(err, job.Leave())
	}
	finding := exitOK
	if errors.Is(err, errSuspect) {
		finding, err = exitFinding, nil
	}
	if !errors.As(err, &usageError{}) {
		err = report.locate(err)
		err = errors.Join(err, report.finish(err))
	}
	status := cmp.Or(complain(err), finding)
	_ = job.Close() // its error is the job's, which has been reported
	return status
}

// verdict is rank 0's word on a run in which every rank has done its part. The others end well, or a
// launcher would kill rank 0 before it had said it.
type verdict struct{ error }

func (v verdict) Unwrap() error { return v.error }

// orderly reports whether the job can still end in order after an error.
func orderly(err error) bool { return errors.As(err, &usageError{}) || errors.As(err, &verdict{}) }

// untilSignalled also keeps a closed pipe from killing the process before it has saved its record.
func untilSignalled() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(s) { // as under nohup
			signal.Notify(signals, s)
		}
	}
	signal.Ignore(syscall.SIGPIPE)
	go func() { cancel(fmt.Errorf("received %s", unix.SignalName((<-signals).(syscall.Signal)))) }()
	return ctx
}

// untilFailure does not wait for work once the job has failed, since work may be stuck in a library.
func untilFailure(job *launch.Job, work func() error) error {
	done := make(chan error, 1)
	go func() {
		err := work()
		if err != nil && !orderly(err) {
			err = job.Abort(err)
		}
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-job.Failed():
		return job.Err()
	}
}

func work(job *launch.Job, r request, report *report, mistake error) error {
	if err := muster(job, r, mistake); err != nil {
		return err
	}
	switch r.command.name {
	case checkCommand.name:
		return runChecks(job, r, report)
	case pairsCommand.name:
		return surveyPairs(job, r, report)
	case regCommand.name:
		return measureRegistration(job, r, report)
	}
	domain, err := openTransport(job, r, report)
	if err != nil {
		return err
	}
	switch {
	case r.command.kind != "":
		err = measureCollective(job, r, domain, report)
	case r.transport == "mpi":
		err = measureMPIPingPong(job, r, domain, report)
	default:
		err = measurePair(job, r, domain, report)
	}
	if err != nil {
		return err
	}
	return domain.Close()
}

func measurePair(job *launch.Job, r request, domain *transport.Domain, report *report) error {
	path, own := domain.Describe(), findGPU(job, r)
	session, err := openGPU(job, r, own, path.Name == "shm", report)
	if err != nil {
		return err
	}
	if session == nil {
		return measure(job, r, bench.Site{Domain: domain}, path.Name, ownGPU{}, report)
	}

	report.addLibraries(session.Libraries())
	if session.Method != gpu.Proxy {
		path.Name = string(session.Method)
	}
	if session.Path == gpu.GPUToHost && job.Rank() == 1 && r.gpuSetup.Path != "" {
		own = ownGPU{}
	}
	r.plan.Benchmarks, r.plan.Config = session.Benchmarks(r.specs()), session.HostConfig()
	if err := measure(job, r, bench.Site{Domain: domain, Guest: session}, path.Name, own, report); err != nil {
		return err
	}
	return cmp.Or(recordGPUStates(job, own, report), session.Close())
}

// measure places the ranks, says where they are, and runs the plan.
func measure(job *launch.Job, r request, site bench.Site, transportName string, own ownGPU, report *report) error {
	// One more than the measuring threads, so that the job's own channel never waits for them.
	runtime.GOMAXPROCS(r.plan.Threads() + 1)
	site.Job, site.Clock = job, sys.MeasureClock()
	here, err := place(job, r.plan.Threads(), site.Clock, own, report)
	if err != nil {
		return err
	}
	site.CPUs, site.Yield = here.CPUs, here.SharesCPU
	if err := sys.CheckMemory(int64(r.plan.WindowBytes()) * int64(here.MachineMates)); err != nil {
		return err
	}
	if err := report.start(transportName); err != nil {
		return err
	}
	if err := checkHosts(job, r.hosts); err != nil {
		return err
	}
	return bench.Run(site, r.plan, report)
}

// checkHosts runs on rank 0 alone, which has just printed where the ranks are.
func checkHosts(job *launch.Job, wanted int) error {
	hosts := map[string]bool{}
	for rank := range job.Size() {
		hosts[job.Host(rank)] = true
	}
	if job.Rank() == 0 && wanted != 0 && len(hosts) != wanted {
		return fmt.Errorf("--require_hosts %d, but the number of hosts in the job is %d", wanted, len(hosts))
	}
	return nil
}

func openTransport(job *launch.Job, r request, report *report) (*transport.Domain, error) {
	domain, err := transport.Open(job, transport.Options{Name: r.hostTransport(), Interface: r.networkInterface,
		DeviceMemory: r.gpuSetup.Memory[0] == gpu.DeviceMemory && r.spec.Config.Engine == gin.Proxy})
	if err != nil {
		return nil, err
	}
	path := domain.Describe()
	if r.networkInterface != "" && path.Name == "shm" {
		report.Warn("--interface is unused, because the ranks share memory; add --transport tcp to use it")
	}
	report.addLibrary(path.Library)
	return domain, nil
}
