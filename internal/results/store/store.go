package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/google/renameio/v2"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/variables"
	"github.com/ginbench/ginbench/results"
)

// Store is a folder that has been found writable.
type Store struct{ folder string }

// Open makes the folder if need be, and fails now if a record could not be added later.
func Open(folder string) (*Store, error) {
	s := &Store{folder}
	err := os.MkdirAll(folder, 0o777)
	if err == nil {
		var probe *renameio.PendingFile
		if probe, err = s.pending("probe"); err == nil {
			err = probe.Cleanup()
		}
	}
	if err != nil {
		return nil, s.explain(err)
	}
	return s, nil
}

func (s *Store) explain(err error) error {
	var ofPath *fs.PathError
	if err == nil {
		return nil
	} else if errors.As(err, &ofPath) {
		err = ofPath.Err // the temporary name in it would only confuse
	}
	return fmt.Errorf("cannot write to the store %s: %w", text.Printable(s.folder), err)
}

// pending has a name that starts with a dot, which readers pass over.
func (s *Store) pending(name string) (*renameio.PendingFile, error) {
	return renameio.NewPendingFile(filepath.Join(s.folder, name), renameio.WithTempDir(s.folder), renameio.WithPermissions(0o444))
}

const timeInNames = "20060102T150405Z"

var storedName = regexp.MustCompile(`^(undated|\d{8}T\d{6}Z)-([0-9a-f]{24}|\d{9}\.unfinished)\.json$`)

// Holds reports whether a path leads to a launch's file in some store.
func Holds(path string) bool {
	target, err := filepath.EvalSymlinks(path)
	return err == nil && storedName.MatchString(filepath.Base(target))
}

func nameOf(record *results.Record) string {
	if series.IsCheckpoint(record) {
		return unfinishedName(record.Started)
	}
	when := "undated"
	if !record.Started.IsZero() {
		when = record.Started.UTC().Format(timeInNames)
	}
	return when + "-" + series.ID(record) + ".json"
}

// Add reports whether the record is new to the store. It replaces a copy only if that is damaged, or is an earlier checkpoint.
func (s *Store) Add(record *results.Record) (added bool, err error) {
	return s.addAs(nameOf(record), record)
}

func (s *Store) addAs(name string, record *results.Record) (added bool, err error) {
	if record.Source != nil && record.Source.Tool != "ginbench" { // a log may quote its environment
		record = variables.WithoutSecrets(record)
	}
	if s.has(name, record) {
		return false, nil
	}
	err = s.write(name, record)
	return err == nil, s.explain(err)
}

func (s *Store) has(name string, record *results.Record) bool {
	if series.IsCheckpoint(record) {
		return s.outdates(record)
	}
	earlier, err := os.ReadFile(filepath.Join(s.folder, name))
	return err == nil && json.Valid(earlier)
}

func (s *Store) write(name string, record *results.Record) error {
	file, err := s.pending(name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if err := json.NewEncoder(file).Encode(record); err != nil { // on one line, which is half the size to read
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	// The name must outlast a crash too. Some network file systems cannot sync a folder, and need not.
	if folder, err := os.Open(s.folder); err == nil {
		_ = folder.Sync()
		return folder.Close()
	}
	return nil
}
