package store

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ginbench/ginbench/internal/results/ingest"
	"github.com/ginbench/ginbench/internal/results/lease"
	"github.com/ginbench/ginbench/internal/results/series"
)

// Damage is a file of a folder that could not be read.
type Damage struct {
	Err  error // which names it
	Time time.Time
}

// otherExtensions are those of files that are kept beside results, and hold none.
var otherExtensions = []string{".html", ".md", ".xml", ".toml", ".sh", ".sbatch", ".prom", ".png", ".svg"}

// Files lists a file itself, or the files that may hold results in and below a folder.
func Files(path string) (files []string, inFolder bool, damaged []Damage, err error) {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return []string{path}, false, nil, err
	}
	root := path + string(filepath.Separator) // so that a link to a folder is followed
	err = filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case file == root:
			return err
		case err != nil:
			damaged = append(damaged, damageOf(file, err))
		case entry.Name()[0] == '.' && entry.IsDir():
			return fs.SkipDir
		case entry.Name()[0] == '.' || slices.Contains(otherExtensions, strings.ToLower(filepath.Ext(file))):
		case entry.Type().IsRegular():
			files = append(files, file)
		case entry.Type() == fs.ModeSymlink:
			if target, err := os.Stat(file); err != nil || target.Mode().IsRegular() { // a pipe would block
				files = append(files, file)
			}
		}
		return nil
	})
	return withoutOutdatedFiles(files), true, damaged, err
}

func stampOf(file string) string {
	stamp, _, _ := strings.Cut(filepath.Base(file), "-")
	return stamp
}

func damageOf(file string, err error) Damage {
	when, parseErr := time.Parse(timeInNames, stampOf(file))
	if info, statErr := os.Lstat(file); parseErr != nil && statErr == nil {
		when = info.ModTime()
	}
	return Damage{err, when}
}

// Load reads a file, or a folder, of records and other tools' logs. It gives each launch once, oldest
// first, with those that are still running. A damaged file in a folder costs only itself.
func Load(path string) (launches []*series.Launch, damaged []Damage, err error) {
	files, inFolder, damaged, err := Files(path)
	if err != nil {
		return nil, nil, err
	}
	found, failures := make([][]*series.Launch, len(files)), make([]error, len(files))
	var readers errgroup.Group
	readers.SetLimit(min(2*runtime.GOMAXPROCS(0), 16)) // more than the CPUs, since the files may be far away
	for i, file := range files {
		readers.Go(func() error {
			found[i], failures[i] = readLaunches(file)
			return nil
		})
	}
	_ = readers.Wait() // each file's error is in failures
	if !inFolder && failures[0] != nil {
		return nil, nil, failures[0]
	}
	for i, failure := range failures {
		if failure != nil && strings.HasSuffix(files[i], unfinishedSuffix) && !exists(files[i]) {
			return Load(path) // its launch has just finished
		} else if failure != nil {
			damaged = append(damaged, damageOf(files[i], failure))
		}
	}
	seen := map[string]bool{}
	launches = slices.DeleteFunc(withoutOutdated(slices.Concat(found...)), func(l *series.Launch) (repeated bool) {
		repeated, seen[l.ID] = seen[l.ID], true
		return repeated
	})
	slices.SortStableFunc(launches, func(a, b *series.Launch) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.File, b.File)) })
	return launches, damaged, nil
}

func exists(file string) bool {
	_, err := os.Lstat(file)
	return err == nil
}

// readLaunches reads a file again if its launch seems to have died, since it may have finished after the first reading.
// It does the same for a checkpoint that it cannot read: on NFS, a file that is replaced meanwhile goes stale.
func readLaunches(file string) ([]*series.Launch, error) {
	launches, err := digestFile(file)
	died := len(launches) == 1 && launches[0].State == lease.Died
	if stale := err != nil && strings.HasSuffix(file, unfinishedSuffix); !died && !stale {
		return launches, err
	}
	if info, absent := os.Stat(file); absent == nil && !info.Mode().IsRegular() { // a pipe can be read only once
		return launches, err
	}
	return digestFile(file)
}

func digestFile(file string) (launches []*series.Launch, err error) {
	records, err := ingest.ReadFile(file)
	for i := range records {
		launches = append(launches, series.Digest(&records[i], file))
	}
	return launches, err
}
