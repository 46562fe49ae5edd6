// Package run is the life of a job's ranks: it launches or joins them, validates the job, places its
// threads, opens a back end, does the work and records the outcome.
package run

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/launch"
	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/results/variables"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
)

// Options describe a job.
type Options struct {
	Work Work
	// CheckRows, if not nil, can fail a collective for its figures.
	CheckRows func([]results.Row) error
	Transport Transport
	Interface string
	NIC       string
	RDMA      results.RDMA
	Timeout   time.Duration // 0 for none

	Ranks    int // to start on this host; 0 leaves it to a launcher, or starts 2
	Launches int
	Nodes    launch.Nodes // as far as flags describe them
	SSHHosts []string     // on which to start the job
	SSHArgs  []string     // for ginbench there
	Hosts    int          // that the ranks must be on, if not 0

	Build     results.Build
	Command   []string // for the record
	Args      []string // which must be the same on every rank
	Variables string   // what the environment has added to those, which must be the same too
	Labels    map[string]string

	Stdout, Stderr io.Writer
	Format         format.Format
	Sizes          []int // that the format must have room for
	File, Store    string
}

// Work is what the ranks of a job do.
type Work interface {
	// validate says, alike on every rank, why this job cannot do the work.
	validate(fabric.Job) error
	run(*rank) error
}

// The statuses to exit with.
const (
	ExitOK      = 0
	ExitFailed  = 1
	ExitUsage   = 2
	ExitFinding = 3
)

// UsageError is a mistake in how ginbench was called.
type UsageError struct{ error }

func (u UsageError) Unwrap() error { return u.error }

// Usagef formats a UsageError.
func Usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// CannotTellError is the lack of grounds for a verdict.
type CannotTellError struct{ Reason string }

func (c CannotTellError) Error() string { return c.Reason }

func isUsage(err error) bool { return errors.As(err, &UsageError{}) }

// redact takes this process's secrets out of a message.
func redact(message string) string { return variables.Redact(message, variables.Own()) }

// Complain prints an error, unless another rank does, and returns the status to exit with.
func Complain(stderr io.Writer, err error) int {
	if err == nil {
		return ExitOK
	}
	if !errors.Is(err, launch.ErrReportedByPeer) {
		_, _ = fmt.Fprintln(stderr, "ginbench:", redact(err.Error()))
	}
	if isUsage(err) {
		return ExitUsage
	}
	if errors.As(err, &CannotTellError{}) {
		return ExitCannotTell
	}
	return ExitFailed
}

// Main makes this process a rank of the job that a launcher has started, or else starts the ranks itself. It
// returns the status to exit with. With a usage error no work is done, but the ranks join to report it once.
func Main(o Options, usage error) int {
	job, err := o.nodes().Find()
	alone := errors.Is(err, launch.ErrNoLauncher) ||
		o.Ranks != 0 && errors.Is(err, launch.ErrMaybeOneOfSeveral) ||
		o.Ranks != 0 && err == nil && job.Size() == 1 && job.Launcher() != "local" && !job.IsNode()
	switch {
	case usage != nil && (err != nil || alone || job.IsNode() || o.SSHHosts != nil):
		return Complain(o.Stderr, usage)
	case o.SSHHosts != nil && err == nil && job.Size() != 1:
		return Complain(o.Stderr, Usagef("--hosts starts ranks of its own, but a launcher has already started this job; leave one of them out"))
	case o.SSHHosts != nil:
		return repeat(o, func() (int, error) { return o.nodes().OverSSH(o.SSHHosts, o.SSHArgs) })
	case alone:
		return repeat(o, func() (int, error) { return launch.Spawn(cmp.Or(o.Ranks, defaultTasks(o.Work)) * ranksPerTask(o.Work)) })
	case err != nil:
		recorder := newRecorder(o, "", true)
		Complain(o.Stderr, errors.Join(err, recorder.open(), recorder.finish(err)))
		return ExitFailed // even if the record's file was a usage error as well
	}
	r := &rank{Options: o, job: job, recorder: newRecorder(o, job.Launcher(), job.Rank() == 0)}
	return r.main(usage)
}

// nodes completes what the flags say. A benchmark of two ranks takes one on each host, however many GPUs that has.
func (o Options) nodes() launch.Nodes {
	n := o.Nodes
	n.Tasks, n.Version, n.Command = o.Ranks, o.Build.Version, strings.Join(o.Args, " ")
	n.Progress = func(news string) { _, _ = fmt.Fprintln(o.Stderr, "ginbench:", news) }
	n.GPUs = func() int {
		count, _ := gpu.Count() // without a driver there are none
		return count
	}
	if p, isPair := o.Work.(PointToPoint); isPair && p.Pattern == "" && p.Plan.Load == "" && n.Tasks == 0 && n.Count != 1 {
		n.Tasks = 1
	}
	return n
}

// repeat stops at the first launch that does not end well.
func repeat(o Options, start func() (status int, err error)) int {
	if err := shareTopics(); err != nil {
		return Complain(o.Stderr, err)
	}
	worst := ExitOK
	for range max(o.Launches, 1) {
		status, err := start()
		Complain(o.Stderr, err)
		if status != ExitOK && status != ExitCannotTell {
			return status
		}
		worst = max(worst, status)
	}
	return worst
}

func ranksPerTask(work Work) int {
	c, _ := work.(Collective)
	return max(c.RanksPerTask, 1)
}

// ThisBuild describes the running program. Without a version, it takes the module's.
func ThisBuild(version string) results.Build {
	build := results.Build{Version: version, Go: runtime.Version(), Libraries: map[string]string{}}
	if info, ok := debug.ReadBuildInfo(); ok {
		build.Version = cmp.Or(version, info.Main.Version)
		for _, module := range info.Deps {
			if module.Path == "gonum.org/v1/gonum" || module.Path == "github.com/ginbench/ginbench" {
				build.Libraries[path.Base(module.Path)] = module.Version
			}
		}
	}
	return build
}
