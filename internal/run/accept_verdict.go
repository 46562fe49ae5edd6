package run

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/ginbench/ginbench/internal/results/acceptance"
	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/results/ingest"
	"github.com/ginbench/ginbench/internal/results/report"
	"github.com/ginbench/ginbench/results"
)

// Main is like the package's, but first takes an earlier run's verdict out of the page and the -J file, so that
// nobody takes it for this run's if that is refused or killed.
func (a *Accept) Main(o Options, usage error) int {
	if job, err := o.nodes().Find(); err != nil || job.Rank() == 0 {
		a.withdraw(o)
	}
	return Main(o, usage)
}

// withdraw leaves it to the run to report a file that cannot be written.
func (a *Accept) withdraw(o Options) {
	record := newRecorder(o, "", false).record
	record.Error, record.Failure = "the run has not begun to measure: it was refused, or is still starting", &results.Failure{Kind: results.FailureOther}
	record.Acceptance = acceptance.Judge(&record, a.Pairs.Terms)
	if isRegular(a.Page) {
		_ = a.writePage(&record)
		a.page = nil
	}
	if earlier := savedIn(o.File); earlier != nil && earlier.Acceptance != nil {
		if file, err := format.OpenFile(o.File); err == nil {
			_ = file.Write(&record)
		}
	}
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && !format.IsStream(path)
}

// savedIn is nil unless the file has one record.
func savedIn(path string) *results.Record {
	if isRegular(path) {
		if records, err := ingest.ReadFile(path); err == nil && len(records) == 1 {
			return &records[0]
		}
	}
	return nil
}

// checkpoint writes the page so far.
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

// lostBy names the hosts to blame for a failure, and keeps its first answer. It is called with the lock held.
func (a *Accept) lostBy(failure results.Failure) []string {
	if a.lost != nil {
		return *a.lost
	}
	var all, unreachable []string
	for _, host := range a.hosts {
		all = append(all, host.Name)
	}
	if failure.Is(results.FailureUnresponsive) {
		switch unreachable = a.pinger.unreachable(); {
		case unreachable != nil: // a host that still answers was only waiting for those
			failure.Hosts = slices.DeleteFunc(slices.Clone(failure.Hosts), func(host string) bool { return host == a.own || a.pinger.knows(host) })
		case a.Pairs.watch.lostLinkWithin(a.silence + 5*time.Second): // which has come back since
			unreachable = slices.DeleteFunc(slices.Clone(all), func(host string) bool { return host == a.own })
		case 2*len(failure.Hosts) == len(all) && !slices.ContainsFunc(failure.Hosts, a.pinger.knows):
			unreachable = failure.Hosts // since nothing shows which half is cut off
		}
	}
	lost := lostHosts(failure, all, unreachable)
	a.lost = &lost
	return lost
}

// relieve keeps a rank quiet if it is cut off from most hosts, since rank 0 is then with them or cut off too.
func (a *Accept) relieve(file string, started time.Time, failure results.Failure) (saved *results.Record, speaks bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if lost := a.lostBy(failure); len(lost) < len(a.hosts) && len(a.hosts) > 1 && slices.Contains(lost, a.own) {
		return nil, false
	}
	if saved = savedIn(file); saved == nil || !saved.Started.Equal(started) {
		return nil, true
	}
	return saved, true
}

func (a *Accept) judge(record *results.Record) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if record.Acceptance != nil { // rank 0 has given it
		return nil
	}
	if record.Hosts == nil {
		record.Hosts = slices.Clone(a.hosts)
	}
	// A rank that stands in for rank 0 leaves a finished page alone, unless it can name a host that never joined.
	f := record.Failure
	namesAbsent := f.Is(results.FailureNotJoined) && a.lostBy(*f) != nil
	keepPage := a.page == nil && !namesAbsent && a.hasFinalPage()
	if f.Is(results.FailureDied) && !keepPage && (a.page == nil || !a.page.IsStream()) {
		// When a job is killed, some ranks see others die first. So only a rank that outlives them accuses them.
		early := *record
		early.Finished, early.Failure = time.Time{}, nil
		early.Acceptance = acceptance.Judge(&early, a.Pairs.Terms)
		_ = a.writePage(&early) // the next attempt reports a failure
		time.Sleep(500 * time.Millisecond)
	}
	if f.Is(results.FailureDied) || f.Is(results.FailureUnresponsive) || f.Is(results.FailureNotJoined) {
		f.Hosts = a.lostBy(*f)
	} else if f.Is(results.FailureOther) { // a link that goes silent and keeps its carrier only makes a collective wait
		// It asks twice, since one lost packet must not drain a host.
		silent := a.pinger.unreachable()
		if silent != nil && 2*len(silent) < len(a.hosts) && slices.Equal(silent, a.pinger.unreachable()) {
			f.Kind, f.Hosts, f.Ranks = results.FailureLinkDown, silent, nil
		}
	}
	record.Acceptance = acceptance.Judge(record, a.Pairs.Terms)
	if keepPage {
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
