package run

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/results/variables"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
)

// recorder builds the record and prints it. It is the bench.Observer of every rank, but only rank
// 0's writes anything.
type recorder struct {
	Options
	leader     bool
	substitute bool           // for a rank 0 that has been lost
	printer    format.Printer // nil for formats that come at the end
	judge      judge          // the work, if that gives a verdict
	brief      bool           // with a judge, the screen has only the stages, a few remarks and the verdict
	started    atomic.Bool
	notes      []string
	path       fabric.Traits // of the transport whose NIC the next placement gives

	timestamps bool // each row gets the time of day
	thinning   thinning

	// The measuring goroutine may still be running when a failed job finishes the record.
	mu       sync.Mutex
	record   results.Record
	finished bool
	subject  string // what is being measured
	saving
	terminal      bool
	remarks       int
	lastStageLine time.Time
	nextProgress  time.Time
	progressShown bool
}

func newRecorder(o Options, launcher string, leader bool) *recorder {
	o.Build.Libraries = maps.Collect(maps.All(o.Build.Libraries))
	r := &recorder{Options: o, leader: leader, terminal: leader && IsTerminal(o.Stderr) && os.Getenv("TERM") != "dumb"}
	r.record = results.Record{
		FormatVersion: results.FormatVersion, Started: time.Now().UTC(), Command: o.Command, Launcher: launcher, Labels: o.Labels,
		Build: o.Build, Environment: variables.Values(variables.Own()), Ranks: []results.Rank{}, Results: []results.Row{},
		// What a checkpoint says, unless the final record replaces it.
		Status: results.Failed, Failure: &results.Failure{Kind: results.FailureUnfinished},
		Error: "the run has not finished: it is still going, or it was killed",
	}
	r.judge, r.brief = o.Work.(judge)
	if r.brief && o.Format.Name == format.Table.Name {
		r.Format = format.Verdict
	}
	if leader && r.Format.Live != nil {
		r.printer = r.Format.Live(o.Stdout, o.Stderr, o.Sizes)
	}
	return r
}

// edit changes the record.
func (r *recorder) edit(change func(*results.Record)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.record)
}

// update changes the record, and saves it if there is time for that.
func (r *recorder) update(change func(*results.Record)) {
	r.edit(func(record *results.Record) {
		change(record)
		r.checkpoint()
	})
}

func (r *recorder) snapshot() (now results.Record) {
	r.edit(func(record *results.Record) { now = *record })
	return now
}

// printLive prints if the format is a live one. It does so without the lock, since a full pipe must not keep the
// record from being finished.
func (r *recorder) printLive(print func() error) error {
	r.mu.Lock()
	live := r.printer != nil && !r.finished
	r.mu.Unlock()
	if !live {
		return nil
	}
	return print()
}

// shareStart gives every rank the start of rank 0, which identifies the launch.
func (r *recorder) shareStart(job fabric.Job) error {
	started, err := fabric.Broadcast(job, r.record.Started)
	if err == nil && !r.leader {
		r.edit(func(record *results.Record) { record.Started = started })
	}
	return err
}

func (r *recorder) ranks() []results.Rank { return r.snapshot().Ranks }

func (r *recorder) setRanks(ranks []results.Rank) {
	r.edit(func(record *results.Record) { record.Ranks = ranks })
}

func (r *recorder) addLibraries(versions map[string]string) {
	r.edit(func(record *results.Record) { maps.Copy(record.Build.Libraries, versions) })
}

// addLibrary takes a name and a version, or nothing.
func (r *recorder) addLibrary(library string) {
	if name, version, found := strings.Cut(library, " "); found {
		r.addLibraries(map[string]string{name: version})
	}
}

func (r *recorder) addVariable(name, value string) {
	r.edit(func(record *results.Record) { record.Environment[name] = variables.Value(name, value) })
}

func (r *recorder) setGPUStates(states []gpuState) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for rank, state := range states {
		if gpu := r.record.Ranks[rank].GPU; gpu != nil {
			gpu.After, gpu.MemoryUse = state.After, state.MemoryUse
		}
	}
}

// checkBandwidth comes after the last row.
func (r *recorder) checkBandwidth() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.leader && r.CheckRows != nil {
		if err := r.CheckRows(r.record.Results); err != nil {
			return resultError{err}
		}
	}
	return nil
}

func (r *recorder) setGroups(group *fabric.Group) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for rank := 0; group != nil && rank < len(r.record.Ranks); rank++ {
		colour := group.ColourOf(rank)
		r.record.Ranks[rank].Group = &colour
	}
}

// start saves and prints the placement.
func (r *recorder) start(transport string) error {
	if r.started.Swap(true) || !r.leader { // accept starts each of its stages
		return nil
	}
	r.renew()
	record := r.snapshot()
	switch {
	case r.printer != nil:
		return r.printer.Begin(&record, transport)
	case r.brief:
		return nil
	}
	return format.Placement(r.Stderr, &record, transport)
}

func (r *recorder) Begin(row results.Row) { r.SetSubject(format.Subject(row)) }

func (r *recorder) SetSubject(subject string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.subject = subject; r.brief { // its checks have no rounds
		r.showStage(time.Now())
	}
}

func (r *recorder) Rows(rows []results.Row) error {
	r.update(func(record *results.Record) {
		r.clearProgress()
		for i := 0; i < len(rows) && r.timestamps; i++ {
			rows[i].Finished = time.Now().UTC()
		}
		r.addLineRates(rows)
		record.Results, r.subject = r.thinning.add(record.Results, rows), ""
	})
	return r.printLive(func() error { return r.printer.Add(rows) })
}

func (r *recorder) SetMemory(domains []results.MemoryDomain) error {
	r.update(func(record *results.Record) { record.Memory = domains })
	return r.printLive(func() error { return format.MemoryDomains(r.Stdout, domains) })
}

func (r *recorder) AddCheck(c results.Check) error {
	c.Reason = redact(c.Reason)
	r.update(func(record *results.Record) { record.Checks = append(record.Checks, c) })
	return r.printLive(func() error { return format.CheckLine(r.Stdout, c) })
}

func (r *recorder) comment(text string) error {
	return r.printLive(func() error {
		_, err := fmt.Fprintln(r.Stdout, "#", text)
		return err
	})
}

func (r *recorder) SetPairs(rows []results.Row, suspects []results.Suspect) {
	r.update(func(record *results.Record) {
		r.addLineRates(rows)
		others := slices.DeleteFunc(slices.Clone(record.Results), func(row results.Row) bool { return row.Pair != nil })
		record.Results, record.Suspects = slices.Concat(rows, others), suspects
	})
}
