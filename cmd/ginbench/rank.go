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

	"github.com/ginbench/ginbench/internal/bench"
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
	if err == nil || errors.As(err, &usageError{}) {
		err = cmp.Or(err, job.Leave())
	}
	if !errors.As(err, &usageError{}) {
		err = report.locate(err)
		err = errors.Join(err, report.finish(err))
	}
	status := complain(err)
	_ = job.Close() // its error is the job's, which has been reported
	return status
}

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
		if err != nil && !errors.As(err, &usageError{}) {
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
	// One thread for each context, and one so that the job's own channel never waits for them.
	runtime.GOMAXPROCS(r.spec.Config.Contexts + 1)
	clock := sys.MeasureClock()
	place, err := muster(job, r, report, clock, mistake)
	if err != nil {
		return err
	}
	if err := cmp.Or(r.unavailable(), sys.CheckMemory(int64(r.plan.WindowBytes())*int64(place.MachineMates))); err != nil {
		return err
	}
	domain, err := transport.Open(job, transport.Options{Name: r.transport, Interface: r.networkInterface})
	if err != nil {
		return err
	}
	if r.networkInterface != "" && domain.Describe().Name == "shm" && job.Rank() == 0 {
		report.Warn("--interface is unused, because the ranks share memory; add --transport tcp to use it")
	}
	if err := report.start(domain.Describe()); err != nil {
		return err
	}
	if err := checkHosts(job, r.hosts); err != nil {
		return err
	}
	site := bench.Site{Job: job, Domain: domain, Clock: clock, CPUs: place.CPUs, Yield: place.SharesCPU}
	if err := bench.Run(site, r.plan, report); err != nil {
		return err
	}
	return domain.Close()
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
