package format

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

// JSON writes a record. It encodes the rows one at a time, since a sweep may have thousands.
func JSON(w io.Writer, record *results.Record) error {
	head := *record
	head.Results = []results.Row{}
	encoded, err := json.MarshalIndent(head, "", "  ")
	if err != nil {
		return err
	}
	end := bytes.LastIndex(encoded, []byte("[]")) + 1 // the rows are the last field
	buffered := bufio.NewWriter(w)
	_, _ = buffered.Write(encoded[:end]) // a failed write shows in Flush
	var row bytes.Buffer
	encoder := json.NewEncoder(&row)
	encoder.SetIndent("    ", "  ")
	for i := range record.Results {
		row.Reset()
		if i > 0 {
			row.WriteByte(',')
		}
		row.WriteString("\n    ")
		if err := encoder.Encode(&record.Results[i]); err != nil {
			return err
		}
		_, _ = buffered.Write(row.Bytes()[:row.Len()-1])
	}
	_, _ = fmt.Fprintf(buffered, "\n  %s\n", encoded[end:])
	return buffered.Flush()
}

// File is where a record goes. A regular file is replaced atomically, so it always holds a whole
// record. A device or a pipe cannot be, and gets only the final one.
type File struct {
	path   string
	stream *os.File
	// earlier is what the first checkpoint has replaced, if anything.
	earlier       *os.File
	hasCheckpoint bool
}

// OpenFile fails now, before anything is measured, if the record could not be written later. It
// leaves an existing file as it is.
func OpenFile(path string) (*File, error) {
	f, err := openFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", text.Printable(path), withoutPath(err))
	}
	return f, nil
}

// withoutPath drops a name that would repeat the user's, or be a temporary one.
func withoutPath(err error) error {
	var ofPath *fs.PathError
	if errors.As(err, &ofPath) {
		return ofPath.Err
	}
	return err
}

// IsStream reports whether a path is of a device, a pipe or a descriptor, which is added to and never replaced.
func IsStream(path string) bool {
	target, _ := followLinks(path)
	info, err := os.Stat(path)
	// A name under /proc, where /dev/stdout leads, is a descriptor: its file must not be swapped.
	return err == nil && (!info.Mode().IsRegular() || strings.HasPrefix(target, "/proc/"))
}

// SameFile reports whether two paths lead to one regular file, or to one name that does not exist yet.
func SameFile(a, b string) bool {
	first, absent := os.Stat(a)
	if absent == nil {
		second, err := os.Stat(b)
		return err == nil && first.Mode().IsRegular() && os.SameFile(first, second)
	}
	a, err := followLinks(a)
	b, otherErr := followLinks(strings.TrimRight(b, "/"))
	folder, _ := os.Stat(filepath.Dir(a))
	otherFolder, _ := os.Stat(filepath.Dir(b))
	return err == nil && otherErr == nil && filepath.Base(a) == filepath.Base(b) && os.SameFile(folder, otherFolder)
}

func openFile(path string) (*File, error) {
	target, err := followLinks(path)
	if err != nil {
		return nil, err
	}
	if IsStream(path) {
		stream, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|syscall.O_NONBLOCK, 0)
		return &File{path: path, stream: stream}, err
	}
	if err := unix.Access(path, unix.W_OK); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	f := &File{path: target}
	trial, err := f.pending()
	if err != nil {
		return nil, err
	}
	_, full := trial.Write(make([]byte, 4096)) // a full disk still takes an empty file
	return f, cmp.Or(full, trial.Cleanup())
}

// followLinks finds the name to replace, so that a link keeps pointing at the record.
func followLinks(path string) (string, error) {
	for range 40 {
		folder, name := filepath.Split(path)
		folder, err := filepath.EvalSymlinks(folder + ".")
		if err != nil {
			return "", err
		}
		path = filepath.Join(folder, name)
		link, notLink := os.Readlink(path)
		if notLink != nil || strings.HasPrefix(path, "/proc/") {
			return path, nil
		}
		path = link
		if !filepath.IsAbs(link) {
			path = folder + "/" + link
		}
	}
	return "", syscall.ELOOP
}

func (f *File) pending() (*renameio.PendingFile, error) {
	return renameio.NewPendingFile(f.path, renameio.WithTempDir(filepath.Dir(f.path)),
		renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
}

// IsStream reports whether what is written is added to the file, and cannot be replaced.
func (f *File) IsStream() bool { return f.stream != nil }

// Folder is that of the file which is replaced, and is empty for a stream.
func (f *File) Folder() string {
	if f.stream != nil {
		return ""
	}
	return filepath.Dir(f.path)
}

// Checkpoint stores a record that a later one will replace.
func (f *File) Checkpoint(record *results.Record) error {
	if f.stream != nil {
		return nil
	}
	if !f.hasCheckpoint {
		f.earlier, _ = os.Open(f.path) // there may be none
		f.hasCheckpoint = true
	}
	return f.Write(record)
}

// Restore takes back the checkpoints, and leaves what was there before them.
func (f *File) Restore() error {
	if !f.hasCheckpoint {
		return nil
	}
	f.hasCheckpoint = false
	if f.earlier == nil {
		return os.Remove(f.path)
	}
	defer func() { _ = f.earlier.Close() }()
	info, err := f.earlier.Stat()
	if err != nil {
		return err
	}
	return f.writeDated(f.earlier, info.ModTime())
}

// Write stores the final record.
func (f *File) Write(record *results.Record) error {
	return f.write(func(file *os.File) error { return JSON(file, record) })
}

// ReplaceDated stores something other than a record, with the same care. It sets the time of modification unless that is zero.
func (f *File) ReplaceDated(text []byte, modified time.Time) error {
	return f.writeDated(bytes.NewReader(text), modified)
}

func (f *File) writeDated(text io.ReaderAt, modified time.Time) error {
	return f.write(func(file *os.File) error {
		if _, err := io.Copy(file, io.NewSectionReader(text, 0, math.MaxInt64)); err != nil || modified.IsZero() {
			return err
		}
		at := unix.NsecToTimeval(modified.UnixNano())
		return unix.Futimes(int(file.Fd()), []unix.Timeval{at, at})
	})
}

func (f *File) write(contents func(*os.File) error) error {
	if err := f.store(contents); err != nil {
		return fmt.Errorf("write %s: %w", text.Printable(f.path), withoutPath(err))
	}
	return nil
}

func (f *File) store(contents func(*os.File) error) error {
	if f.stream != nil {
		return errors.Join(contents(f.stream), f.stream.Close())
	}
	if f.storeUnnamed(contents) == nil {
		return nil
	}
	pending, err := f.pending()
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()
	if err := contents(pending.File); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}

// storeUnnamed gives the new file a name only once it is whole and synced, so that being killed in
// between leaves nothing in the folder. Network file systems cannot do this.
func (f *File) storeUnnamed(contents func(*os.File) error) error {
	folder, name := filepath.Split(f.path)
	file, err := os.OpenFile(folder+".", os.O_WRONLY|unix.O_TMPFILE, 0o666)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if old, absent := os.Stat(f.path); absent == nil {
		if err := file.Chmod(old.Mode().Perm()); err != nil {
			return err
		}
	}
	if err := contents(file); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	temporary := folder + "." + name + rand.Text()
	err = unix.Linkat(unix.AT_FDCWD, fmt.Sprintf("/proc/self/fd/%d", file.Fd()), unix.AT_FDCWD, temporary, unix.AT_SYMLINK_FOLLOW)
	if err == nil {
		if err = os.Rename(temporary, f.path); err != nil {
			_ = os.Remove(temporary)
		}
	}
	return err
}
