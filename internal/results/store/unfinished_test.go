package store_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/results/lease"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/store"
	"github.com/ginbench/ginbench/results"
)

// checkpoint is of the launch night(0, "ping").
func checkpoint(rows int, held *results.Lease) *results.Record {
	record := night(0, "ping")
	record.Status, record.Failure, record.Lease = results.Failed, &results.Failure{Kind: results.FailureUnfinished}, held
	record.Results = slices.Repeat(record.Results, rows)
	return record
}

func onlyLaunch(t *testing.T, folder string) *series.Launch {
	t.Helper()
	launches, damaged, err := store.Load(folder)
	if err != nil || damaged != nil || len(launches) != 1 {
		t.Fatalf("%d launches, %v, %v", len(launches), damaged, err)
	}
	return launches[0]
}

func newStore(t *testing.T) (*store.Store, string) {
	folder := t.TempDir()
	s, err := store.Open(folder)
	succeeds(t, err)
	return s, folder
}

func succeeds(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnItsOwnHostALaunchRunsForAsLongAsItHoldsItsLock(t *testing.T) {
	s, folder := newStore(t)
	copied := t.TempDir()
	holder := lease.Take(folder, firstNight)
	other := lease.Take(folder, firstNight.Add(1))
	defer other.Release()
	succeeds(t, s.Checkpoint(checkpoint(1, holder.For(-time.Hour)))) // as if it were suspended
	succeeds(t, os.CopyFS(copied, os.DirFS(folder)))
	for _, path := range []string{folder, copied} {
		if state := onlyLaunch(t, path).State; state != lease.Running {
			t.Errorf("with the lock, the state in %s is %v", path, state)
		}
	}
	succeeds(t, s.Checkpoint(checkpoint(1, holder.For(time.Hour))))
	holder.Release()
	succeeds(t, os.Rename(folder, copied+"/moved"))
	if state := onlyLaunch(t, copied+"/moved").State; state != lease.Died {
		t.Errorf("without the lock, the state is %v", state)
	}
}

func TestOnAnotherHostALaunchRunsUntilItsLeaseEnds(t *testing.T) {
	s, folder := newStore(t)
	for term, want := range map[time.Duration]lease.State{lease.MaxTerm: lease.Unexpired, -time.Second: lease.Died, time.Hour: lease.Died} {
		succeeds(t, s.Checkpoint(checkpoint(1, &results.Lease{Until: time.Now().Add(term), Folder: folder, Lock: "another-kernel/1/2"})))
		if state := onlyLaunch(t, folder).State; state != want {
			t.Errorf("with %v left, the state is %v, want %v", term, state, want)
		}
	}
}

func TestAReaderWaitsToSeeIfALaunchOfAnotherHostHasJustDied(t *testing.T) {
	s, folder := newStore(t)
	save := func(term time.Duration) {
		succeeds(t, s.Checkpoint(checkpoint(1, &results.Lease{Until: time.Now().Add(term)})))
	}
	save(time.Minute)
	if !store.AwaitOtherHosts([]*series.Launch{onlyLaunch(t, folder)}, func(*series.Launch) { save(lease.MaxTerm) }) {
		t.Error("the reader did not wait")
	}
	if state := onlyLaunch(t, folder).State; state != lease.Unexpired {
		t.Errorf("after a renewal the state is %v", state)
	}
	save(200 * time.Millisecond)
	store.AwaitOtherHosts([]*series.Launch{onlyLaunch(t, folder)}, func(*series.Launch) {})
	if state := onlyLaunch(t, folder).State; state != lease.Died {
		t.Errorf("without a renewal the state is %v", state)
	}
}

func TestMergedStoresHaveALaunchOnce(t *testing.T) {
	expired := &results.Lease{}
	for name, c := range map[string]struct {
		other *results.Record
		want  results.Status
		rows  int
	}{
		"the final record":              {night(0, "ping"), results.OK, 1},
		"a later checkpoint":            {checkpoint(3, expired), results.Failed, 3},
		"an earlier checkpoint":         {checkpoint(1, expired), results.Failed, 2},
		"a failure that lacks the rows": {night(0, ""), results.Failed, 2},
	} {
		t.Run(name, func(t *testing.T) {
			s, folder := newStore(t)
			other, err := store.Open(folder + "/other")
			succeeds(t, err)
			_, err = other.Add(c.other)
			succeeds(t, errors.Join(err, s.Checkpoint(checkpoint(2, expired))))
			l := onlyLaunch(t, folder)
			if l.Status != c.want {
				t.Errorf("the status is %s", l.Status)
			}
			if l.Entries != c.rows {
				t.Errorf("there are %d rows", l.Entries)
			}
			if files, _, _, _ := store.Files(folder); len(files) != 1 {
				t.Errorf("the files are %v", files)
			}
		})
	}
}

func TestAnImportedCheckpointIsAddedOnlyIfItIsLater(t *testing.T) {
	s, _ := newStore(t)
	for step, c := range []struct {
		record *results.Record
		added  bool
	}{{checkpoint(2, &results.Lease{}), true}, {checkpoint(2, &results.Lease{}), false}, {checkpoint(1, &results.Lease{}), false},
		{checkpoint(3, &results.Lease{}), true}, {night(0, "ping"), true}, {checkpoint(4, &results.Lease{}), false}} {
		added, err := s.Add(c.record)
		succeeds(t, err)
		if added != c.added {
			t.Errorf("step %d: added is %v", step, added)
		}
	}
}

func TestAnotherRankFinishesTheCheckpoint(t *testing.T) {
	s, folder := newStore(t)
	ending := night(0, "")
	ending.Error = "rank 0 died"
	succeeds(t, errors.Join(s.Checkpoint(checkpoint(2, &results.Lease{Until: time.Now().Add(time.Hour)})), s.FinishFor(ending)))
	l := onlyLaunch(t, folder)
	if l.Error != ending.Error {
		t.Errorf("the error is %q", l.Error)
	}
	if l.Entries != 2 {
		t.Errorf("there are %d rows", l.Entries)
	}
	if files, _ := filepath.Glob(folder + "/*"); len(files) != 1 {
		t.Errorf("the files are %v", files)
	}
}
