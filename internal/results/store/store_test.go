package store_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/results/ingest"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/store"
	"github.com/ginbench/ginbench/results"
)

var firstNight = time.Date(2026, 3, 1, 22, 0, 0, 1, time.UTC)

func night(number int, test string) *results.Record {
	mean := 25.0
	record := &results.Record{FormatVersion: 1, Status: results.OK, Started: firstNight.AddDate(0, 0, number),
		Labels: map[string]string{"parity": fmt.Sprint(number % 2)}, Results: []results.Row{{Test: test, TimeUS: results.Times{Mean: &mean}}}}
	if test == "" {
		record.Status, record.Results = results.Failed, nil
	}
	return record
}

func TestManyWritersAddEachLaunchOnce(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "new", "store")
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			s, err := store.Open(folder)
			for number := 0; number < 10 && err == nil; number++ {
				_, err = s.Add(night(number, "ping"))
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	files, _ := os.ReadDir(folder)
	if launches, damaged, err := store.Load(folder); len(files) != 10 || len(launches) != 10 || damaged != nil || err != nil {
		t.Errorf("%d files, %d launches, %v, %v", len(files), len(launches), damaged, err)
	}
}

func TestABatchKeepsTheFirstCopyOfEachLaunch(t *testing.T) {
	folder := t.TempDir()
	s, _ := store.Open(folder)
	batch := s.NewBatch()
	var added atomic.Int64
	for number := range 120 {
		record := night(number/3, "ping")
		record.Labels["copy"] = fmt.Sprint(number % 3)
		if err := batch.Add(record, func(isNew bool) { added.Add(map[bool]int64{true: 1}[isNew]) }); err != nil {
			t.Fatal(err)
		}
	}
	if err := batch.Wait(); err != nil {
		t.Fatal(err)
	}
	launches, _, _ := store.Load(folder)
	if first := (store.Selection{Labels: map[string]string{"copy": "0"}}).Of(launches); added.Load() != 40 || len(first) != 40 {
		t.Errorf("%d added, and %d first copies kept", added.Load(), len(first))
	}
}

func TestABatchThatCannotWriteStopsAndSaysSo(t *testing.T) {
	folder := t.TempDir()
	s, _ := store.Open(folder)
	if err := os.Remove(folder); err != nil {
		t.Fatal(err)
	}
	batch := s.NewBatch()
	var refused error
	for number := 0; number < 100 && refused == nil; number++ {
		refused = batch.Add(night(number, "ping"), func(bool) { t.Error("a record counts as stored") })
	}
	if err := batch.Wait(); !errors.Is(err, os.ErrNotExist) || !errors.Is(refused, os.ErrNotExist) {
		t.Errorf("Add gave %v, and Wait %v", refused, err)
	}
}

func TestDamageCostsOnlyItsFile(t *testing.T) {
	folder := t.TempDir()
	s, _ := store.Open(folder)
	for number := range 4 {
		if added, err := s.Add(night(number, "ping")); !added || err != nil {
			t.Fatal(added, err)
		}
	}
	files, _ := filepath.Glob(folder + "/*")
	whole, _ := os.ReadFile(files[1])
	for name, text := range map[string]string{files[1]: string(whole[:len(whole)/2]), folder + "/.left-by-a-crash": "{", folder + "/report.html": "<p>",
		files[2]: strings.Replace(string(whole), `"format_version":1`, `"format_version":2`, 1), folder + "/copy.json": string(whole)} {
		_ = os.Remove(name)
		if os.WriteFile(name, []byte(text), 0o644) != nil {
			t.Fatal(name)
		}
	}
	launches, damaged, err := store.Load(folder)
	if err != nil || len(launches) != 3 || len(damaged) != 2 || !strings.Contains(damaged[0].Err.Error(), files[1]) ||
		!strings.Contains(damaged[1].Err.Error(), "version 2") || !damaged[0].Time.Equal(firstNight.AddDate(0, 0, 1).Truncate(time.Second)) {
		t.Fatalf("%d launches, %v, %v", len(launches), damaged, err)
	}
	if added, err := s.Add(night(1, "ping")); !added || err != nil {
		t.Errorf("a damaged copy was not mended: %v", err)
	}
	if launches, _, _ := store.Load(folder); len(launches) != 3 {
		t.Errorf("a launch and its copy count as %d", len(launches)-2)
	}
}

func TestSelection(t *testing.T) {
	var launches []*series.Launch
	for number, test := range []string{"", "ping", "bw", "ping", "bw", "ping", "", "ping"} {
		launches = append(launches, series.Digest(night(number, test), fmt.Sprint(number)))
	}
	for want, s := range map[string]store.Selection{
		"01234567": {}, "1357": {Labels: map[string]string{"parity": "1"}}, "": {Labels: map[string]string{"rack": ""}},
		"23": {Since: launches[2].Time, Until: launches[4].Time}, "234567": {Last: 3}, "567": {Last: 2},
	} {
		got := ""
		for _, l := range s.Of(launches) {
			got += l.File
		}
		if got != want {
			t.Errorf("%+v chose %q, want %q", s, got, want)
		}
	}
}

// The name is that which the release before results.Failure gave this log.
func TestAFailedLogKeepsItsNameInAnOldStore(t *testing.T) {
	const log, id = "# OSU MPI Latency Test v7.4\n# Size Latency (us)\n1 1.25\nSegmentation fault\n", "5a5fcd8c7e42ffcdbcdebde4"
	folder := t.TempDir()
	s, _ := store.Open(folder)
	records, err := ingest.Read("log", strings.NewReader(log))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := s.Add(&records[0]); err != nil {
		t.Fatal(err)
	}
	launches, _, err := store.Load(filepath.Join(folder, "undated-"+id+".json"))
	if err != nil {
		t.Fatal(err)
	}
	if launches[0].ID != id {
		t.Errorf("the ID is %s", launches[0].ID)
	}
}
