package store

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ginbench/ginbench/internal/results/ingest"
	"github.com/ginbench/ginbench/internal/results/lease"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/results"
)

// A launch that has not finished has a file of another name than its final one, so that copying a store over
// another can never replace a final record with an earlier one.
const unfinishedSuffix = ".unfinished.json"

func unfinishedName(started time.Time) string {
	return fmt.Sprintf("%s-%09d%s", started.UTC().Format(timeInNames), started.Nanosecond(), unfinishedSuffix)
}

// Checkpoint saves the record of a launch that is running. It stays if the launch dies, and Finish removes it.
func (s *Store) Checkpoint(record *results.Record) error {
	return s.explain(s.write(unfinishedName(record.Started), record))
}

// Finish adds a launch's final record in place of its checkpoint.
func (s *Store) Finish(record *results.Record) error {
	_, err := s.Add(record)
	if err == nil {
		s.Discard(record.Started)
	}
	return err
}

// FinishFor is Finish for a rank that has lost rank 0, and knows only how the launch ended. The rest is in the checkpoint.
func (s *Store) FinishFor(ending *results.Record) error {
	saved, err := ingest.ReadFile(filepath.Join(s.folder, unfinishedName(ending.Started)))
	if err != nil || len(saved) != 1 { // the store is not shared, or rank 0 has finished it
		_, err := s.Add(ending)
		return err
	}
	record := &saved[0]
	record.Status, record.Error, record.Failure, record.Lease = ending.Status, ending.Error, ending.Failure, nil
	record.Finished, record.Acceptance = ending.Finished, ending.Acceptance
	return s.Finish(record)
}

// Discard removes a launch's checkpoint, if there is one.
func (s *Store) Discard(started time.Time) {
	_ = os.Remove(filepath.Join(s.folder, unfinishedName(started))) // readers prefer the final record anyway
}

// withoutOutdated decides between a launch's checkpoints and its final record, and keeps whichever got furthest.
func withoutOutdated(launches []*series.Launch) []*series.Launch {
	fullest := map[int64]*series.Launch{}
	for _, l := range launches {
		if l.Unfinished {
			fullest[l.Time.UnixNano()] = l
		}
	}
	for _, l := range launches {
		if other := fullest[l.Time.UnixNano()]; other != nil && compareProgress(l, other) > 0 {
			fullest[l.Time.UnixNano()] = l
		}
	}
	return slices.DeleteFunc(launches, func(l *series.Launch) bool {
		best := fullest[l.Time.UnixNano()]
		return best != nil && best != l && (l.Unfinished || best.Unfinished)
	})
}

// compareProgress prefers the final record, unless that is one without rows from a rank that had lost rank 0.
func compareProgress(a, b *series.Launch) int {
	stage := func(l *series.Launch) int {
		switch {
		case l.Unfinished:
			return 2 * min(l.Entries, 1)
		case l.Entries == 0:
			return 1
		}
		return 3
	}
	return cmp.Or(cmp.Compare(stage(a), stage(b)), cmp.Compare(a.Entries, b.Entries))
}

// withoutOutdatedFiles does the same for a store's files. It reads only those of the same second as a checkpoint.
func withoutOutdatedFiles(files []string) []string {
	hasCheckpoint := map[string]bool{}
	for _, file := range files {
		hasCheckpoint[stampOf(file)] = hasCheckpoint[stampOf(file)] || strings.HasSuffix(file, unfinishedSuffix)
	}
	var launches []*series.Launch
	outdated := map[string]bool{}
	for _, file := range files {
		if hasCheckpoint[stampOf(file)] {
			found, _ := readLaunches(file) // whoever reads a damaged one next reports it
			launches, outdated[file] = append(launches, found...), found != nil
		}
	}
	for _, l := range withoutOutdated(launches) {
		outdated[l.File] = false
	}
	return slices.DeleteFunc(files, func(file string) bool { return outdated[file] })
}

// outdates reports whether the store already has all that a checkpoint has.
func (s *Store) outdates(checkpoint *results.Record) bool {
	own := series.Digest(checkpoint, "")
	entries, _ := os.ReadDir(s.folder) // without which the checkpoint is written, and that reports the error
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		if stampOf(entry.Name()) != checkpoint.Started.UTC().Format(timeInNames) {
			return false
		}
		stored, _ := digestFile(filepath.Join(s.folder, entry.Name()))
		return len(stored) == 1 && stored[0].Time.Equal(own.Time) && compareProgress(stored[0], own) >= 0
	})
}

// AwaitOtherHosts returns once each launch of another host has either saved its record again or outlived its lease.
// Until then, one that has just died looks as if it were running. If it had to wait, the files must be read again.
func AwaitOtherHosts(launches []*series.Launch, waiting func(*series.Launch)) (waited bool) {
	for _, l := range launches {
		if l.State != lease.Unexpired {
			continue
		}
		if info, err := os.Stat(l.File); err == nil && !info.Mode().IsRegular() { // a pipe can be read only once
			continue
		}
		waiting(l)
		waited = true
		// Unlike a look at its date, opening a file gets past the cache of NFS.
		for time.Now().Before(l.Lease.Until) && hasLeaseOf(l) {
			time.Sleep(min(time.Second/2, time.Until(l.Lease.Until)))
		}
	}
	return waited
}

func hasLeaseOf(l *series.Launch) bool {
	records, _ := ingest.ReadFile(l.File) // it is gone if the launch has finished
	return slices.ContainsFunc(records, func(r results.Record) bool { return r.Lease != nil && r.Lease.Until.Equal(l.Lease.Until) })
}
