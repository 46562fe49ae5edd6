package run

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"

	"github.com/ginbench/ginbench/internal/bench/doctor"
	"github.com/ginbench/ginbench/internal/bench/hosts"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/gpu/ginready"
	"github.com/ginbench/ginbench/internal/launch"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/verdict"
	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
)

// Doctor looks for what is wrong with each host.
type Doctor struct{}

// Main is like the package's, but without a launcher it starts no ranks.
func (d Doctor) Main(o Options) int {
	o.Work = d
	// Its output names the host, so it cannot pass for that of several.
	_, err := o.nodes().Find()
	if alone := errors.Is(err, launch.ErrNoLauncher) || errors.Is(err, launch.ErrMaybeOneOfSeveral); !alone || o.SSHHosts != nil {
		return Main(o, nil)
	}
	recorder := newRecorder(o, "none", true)
	if err := d.validate(nil); err != nil {
		return Complain(o.Stderr, UsageError{err})
	}
	if err := recorder.open(); err != nil {
		return Complain(o.Stderr, err)
	}
	request := doctor.Request{Host: topology.Root(), Root: topology.Root()}
	var ranks []results.Rank
	if request.Root == topology.Sysfs {
		request.Host, _ = os.Hostname() // as a job names it
		ranks = append(ranks, thisRank(request))
	}
	checks := doctor.Judge([]doctor.Report{doctor.Look(request)})
	checks = append(checks, ginready.Judge([]ginready.Report{gpu.ExamineGIN(request.Host, request.Root, o.Timeout)})...)
	return recorder.conclude(recorder.diagnosis(checks, ranks), nil)
}

func (Doctor) validate(fabric.Job) error { return doctor.CheckRoot(topology.Root()) }

func (Doctor) run(r *rank) error {
	checks, ranks, err := r.examine()
	if err != nil {
		return err
	}
	reports, err := gpu.ExamineGINOfJob(r.job, topology.Root()) // apart from examine, since accept does not ask for GIN
	if err != nil || r.job.Rank() != 0 {
		return err
	}
	return r.recorder.diagnosis(append(checks, ginready.Judge(reports)...), ranks)
}

func thisRank(request doctor.Request) results.Rank {
	return results.Rank{Rank: request.Rank, Host: request.Host, PID: os.Getpid(), Arch: runtime.GOARCH}
}

// examine is collective, and gives rank 0 the checks of all hosts, and the ranks. It must come before the thread is pinned.
func (r *rank) examine() ([]results.Check, []results.Rank, error) {
	request := doctor.Request{Host: r.job.Host(r.job.Rank()), Root: topology.Root(), Rank: r.job.Rank(), LocalRank: hosts.LocalRank(r.job),
		NamedTransport: !r.Transport.IsAuto()}
	reports, err := fabric.Gather(r.job, doctor.Look(request))
	if err != nil {
		return nil, nil, err
	}
	ranks, err := fabric.Gather(r.job, thisRank(request))
	if err != nil || request.Rank != 0 {
		return nil, nil, err
	}
	if i := slices.IndexFunc(reports, func(report doctor.Report) bool { return report.Dump != "" }); i >= 0 {
		r.recorder.Warn(fmt.Sprintf("GINBENCH_SYSFS is set to %s on %s, so doctor checks that dump and not the host",
			text.Printable(reports[i].Dump), text.Printable(reports[i].Host)))
	}
	return doctor.Judge(reports), ranks, nil
}

func (r *recorder) addChecks(checks []results.Check, ranks []results.Rank) (err error) {
	if ranks != nil {
		r.setRanks(ranks)
	}
	for _, c := range checks {
		err = cmp.Or(err, r.AddCheck(c))
	}
	return err
}

// diagnosis prints and records the checks. A dump that is read alone has no ranks.
func (r *recorder) diagnosis(checks []results.Check, ranks []results.Rank) error {
	if err := r.start(""); err != nil { // before the ranks are set, since they have no placement to print
		return err
	}
	hosts := map[string]bool{}
	for _, rank := range ranks {
		hosts[rank.Host] = true
	}
	subject := text.Count(len(hosts), "host", "hosts")
	if topology.Root() != topology.Sysfs {
		subject = "from GINBENCH_SYSFS"
	}
	if err := r.addChecks(checks, ranks); err != nil {
		return err
	}
	// JSON has no line that sums up.
	if !slices.ContainsFunc(checks, func(c results.Check) bool { return c.Outcome != results.Skip && verdict.ChecksANode(c) }) {
		r.Warn("every check of a node was skipped, so doctor cannot tell whether any is healthy")
	}
	summary, failed := verdict.Diagnosis(checks)
	switch err := r.comment(subject + ": " + summary); {
	case err != nil:
		return err
	case r.Hosts != 0 && r.Hosts != max(len(hosts), 1):
		return resultError{fmt.Errorf("--require_hosts %d, but the number of hosts in the job is %d", r.Hosts, max(len(hosts), 1))}
	case failed > 0:
		return errSuspect
	}
	return nil
}
