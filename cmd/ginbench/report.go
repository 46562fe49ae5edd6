package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"

	"github.com/ginbench/ginbench/internal/bench"
	"github.com/ginbench/ginbench/internal/output"
	"github.com/ginbench/ginbench/internal/store"
	"github.com/ginbench/ginbench/launch"
	"github.com/ginbench/ginbench/results"
)

// recordedVariables are the only ones that reach a record. An environment is full of secrets.
var recordedVariables = []string{
	"SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID", "SLURM_STEP_ID", "SLURM_JOB_NODELIST", "SLURM_JOB_PARTITION",
	"OMPI_VERSION", "PMIX_VERSION", "CUDA_VISIBLE_DEVICES",
	"FI_PROVIDER", "FI_TCP_IFACE", "FI_VERBS_IFACE", "FI_EFA_USE_DEVICE_RDMA", "UCX_TLS", "UCX_NET_DEVICES",
	"NCCL_GIN_TYPE", "NCCL_IB_HCA",
}

// report builds the record and prints it. It is the bench.Observer of every rank, but only the
// leader's writes anything.
type report struct {
	request request
	leader  bool
	printer printer // nil for formats that come at the end
	file    *output.File
	store   *store.Store
	started atomic.Bool
	notes   []string

	// The measuring goroutine may still be running when a failed job finishes the record.
	mu             sync.Mutex
	record         results.Record
	finished       bool
	subject        string // what is being measured
	nextCheckpoint time.Time
	terminal       bool
	nextProgress   time.Time
	progressShown  bool
}

func newReport(r request, launcher string, leader bool) *report {
	rep := &report{request: r, leader: leader, terminal: leader && term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb"}
	rep.record = results.Record{
		FormatVersion: results.FormatVersion, Started: time.Now().UTC(), Command: os.Args, Launcher: launcher, Labels: r.labels,
		Build: thisBuild(), Environment: map[string]string{}, Ranks: []results.Rank{}, Results: []results.Row{},
		// What a checkpoint says, should no later word replace it.
		Status: results.Failed, Error: "the run has not finished: it is still going, or it was killed",
	}
	for _, name := range recordedVariables {
		if value := os.Getenv(name); value != "" {
			rep.record.Environment[name] = value
		}
	}
	if leader {
		rep.printer = newPrinter(r)
	}
	return rep
}

// printer is a format that prints rows as they are measured.
type printer interface {
	Begin(record *results.Record, transport string) error
	Add(rows []results.Row) error
	End(record *results.Record) error
}

func newPrinter(r request) printer {
	switch c := r.collective; {
	case r.format == "table":
		return output.NewTable(os.Stdout, r.plan.Sizes)
	case r.format != "nccl":
		return nil
	case r.command.kind == "":
		return output.NewGINTable(os.Stdout)
	default:
		like := results.Row{Algorithm: c.algorithm, Engine: string(r.spec.Config.Engine),
			Options: results.Options{AutoAlgorithm: c.algorithm == "auto", Touch: c.touch, Blocking: int(c.blocking)}}
		if r.ginVariants()[0].strong {
			like.Variant.Signal = "strong"
		}
		if r.ginVariants()[0].skipsCredit {
			like.Variant.Credit = "skip"
		}
		return output.NewNCCLTable(os.Stdout, output.NCCLSettings{Program: r.command.name + "_perf", Like: like,
			Least: r.sweep.least, Most: r.sweep.most, Step: r.sweep.step, Factor: r.sweep.factor,
			Warmup: r.plan.Warmup, Iterations: r.plan.Iterations, Calls: c.calls, Checks: c.checks, Unalign: c.unalign,
			Average: c.average, PerIteration: c.perIteration == 1, Timestamps: c.timestamps == 1})
	}
}

func (r *report) openFile() (err error) {
	if r.leader && r.request.file != "" {
		if r.file, err = output.OpenFile(r.request.file); err != nil {
			return usagef("-J/--output_file: %w", err)
		}
	}
	if r.leader && r.request.folder != "" {
		if r.store, err = store.Open(r.request.folder); err != nil {
			return usagef("--store: %w", err)
		}
	}
	return nil
}

func (r *report) setRanks(ranks []results.Rank) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.record.Ranks = ranks
}

func (r *report) addLibraries(versions map[string]string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.Copy(r.record.Build.Libraries, versions)
}

// addLibrary takes a name and a version, or nothing.
func (r *report) addLibrary(library string) {
	if name, version, found := strings.Cut(library, " "); found {
		r.addLibraries(map[string]string{name: version})
	}
}

func (r *report) addVariable(name, value string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.record.Environment[name] = value
}

func (r *report) setGPUStates(states []*results.GPUState) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for rank, state := range states {
		if gpu := r.record.Ranks[rank].GPU; gpu != nil {
			gpu.After = state
		}
	}
}

// Note says something that is no cause for doubt, and so is not recorded.
func (r *report) Note(note string) {
	if r.leader && !slices.Contains(r.notes, note) {
		r.notes = append(r.notes, note)
		fmt.Fprintln(os.Stderr, "ginbench: note:", note)
	}
}

// start prints the placement, and replaces the record of any earlier run.
func (r *report) start(transport string) error {
	if r.started.Store(true); !r.leader {
		return nil
	}
	r.mu.Lock()
	record, err := r.record, r.checkpoint()
	r.mu.Unlock()
	if r.printer != nil {
		return errors.Join(err, r.printer.Begin(&record, transport))
	}
	return errors.Join(err, output.Placement(os.Stderr, &record, transport))
}

// checkpoint saves the rows so far, for when this process is killed outright. However slow the
// file system, it takes at most a tenth of the time.
func (r *report) checkpoint() error {
	began := time.Now()
	if r.file == nil || r.finished || began.Before(r.nextCheckpoint) {
		return nil
	}
	err := r.file.Checkpoint(&r.record)
	r.nextCheckpoint = began.Add(10 * time.Since(began))
	return err
}

func (r *report) Begin(row results.Row) { r.setSubject(output.Subject(row)) }

func (r *report) setSubject(subject string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.subject = subject
}

func (r *report) Progress(share float64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now := time.Now(); r.terminal && !r.finished && now.After(r.nextProgress) {
		fmt.Fprintf(os.Stderr, "\r%3.0f%%  %s\033[K", 100*share, r.subject)
		r.nextProgress, r.progressShown = now.Add(200*time.Millisecond), true
	}
}

func (r *report) clearProgress() {
	if r.progressShown {
		fmt.Fprint(os.Stderr, "\r\033[K")
		r.progressShown, r.nextProgress = false, time.Time{}
	}
}

// endlessRows keeps the memory of -N 0 flat.
const endlessRows = 10000

func (r *report) Rows(rows []results.Row) error {
	r.mu.Lock()
	r.clearProgress()
	for i := 0; i < len(rows) && r.request.collective.timestamps == 1; i++ {
		rows[i].Finished = time.Now().UTC()
	}
	r.record.Results, r.subject = append(r.record.Results, rows...), ""
	if excess := len(r.record.Results) - endlessRows; r.request.plan.Cycles == bench.Endless && excess > 0 {
		r.record.Results = r.record.Results[excess:]
		r.warn(fmt.Sprintf("the record of an endless run keeps only the latest %d rows", endlessRows))
	}
	err, printing := r.checkpoint(), r.printer != nil && !r.finished
	r.mu.Unlock() // a full pipe must not keep the record from being finished
	if printing {
		err = errors.Join(err, r.printer.Add(rows))
	}
	return err
}

func (r *report) Warn(warning string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.warn(warning)
}

func (r *report) warn(warning string) {
	if r.leader && !slices.Contains(r.record.Warnings, warning) {
		r.record.Warnings = append(r.record.Warnings, warning)
		r.clearProgress()
		fmt.Fprintln(os.Stderr, "ginbench: warning:", warning)
	}
}

// locate adds to an error what was being measured.
func (r *report) locate(err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil || r.subject == "" {
		return err
	}
	return fmt.Errorf("%s: %w", r.subject, err)
}

// finish completes the record with the run's outcome and writes it wherever it was asked for.
func (r *report) finish(outcome error) (err error) {
	// Without rank 0, an earlier run's -J file would pass for this one's, and the store would show no failure.
	if !r.leader && outcome != nil && !errors.Is(outcome, launch.ErrReportedByPeer) {
		settings := *r.request.settings
		if r.started.Load() { // so rank 0 has left its own -J file, and has begun to print
			settings.file, settings.format = "", "table"
		}
		deputy := newReport(request{settings: &settings, command: r.request.command}, r.record.Launcher, true)
		_ = deputy.openFile() // the folder may exist only on rank 0's host
		return deputy.finish(outcome)
	}
	if !r.leader {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.clearProgress()
	record := &r.record
	r.finished, record.Finished, record.Status, record.Error = true, time.Now().UTC(), results.OK, ""
	if outcome != nil {
		record.Status, record.Error = results.Failed, outcome.Error()
	}
	if errors.Is(outcome, launch.ErrInterrupted) {
		record.Status = results.Interrupted
	}
	if r.file != nil {
		err = r.file.Write(record)
	}
	if r.store != nil {
		_, failure := r.store.Add(record)
		err = errors.Join(err, failure)
	}
	if r.printer != nil {
		return errors.Join(err, r.printer.End(record))
	}
	return errors.Join(err, writeRecords(os.Stdout, r.request.format, record))
}
