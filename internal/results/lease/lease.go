// Package lease tells a launch that is still running from one that has died. Under the launch's own kernel, a lock
// that dies with its process decides. Other hosts go by the time in the lease, since whether they see the lock depends
// on how NFS or Lustre is mounted.
package lease

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ginbench/ginbench/results"
)

// MaxTerm is the longest lease.
const MaxTerm = 6 * time.Minute

var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
})

// A launch locks one byte of a folder, at the offset of its start. That needs no file, which a death would leave behind.
func byteOf(started time.Time, kind int16) *unix.Flock_t {
	return &unix.Flock_t{Type: kind, Start: started.UnixNano(), Len: 1}
}

// open also names the folder's locks, alike under any path and in any container. The name is empty if it cannot.
func open(path string) (folder *os.File, name string) {
	folder, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	var stat unix.Stat_t
	if err != nil || unix.Fstat(int(folder.Fd()), &stat) != nil || bootID() == "" {
		return folder, ""
	}
	return folder, fmt.Sprintf("%s/%d/%d", bootID(), stat.Dev, stat.Ino)
}

// Holder is a launch's side of its lease.
type Holder struct {
	folder *os.File
	lease  results.Lease
}

// Take locks a folder for a launch. Where that fails, the lease has only its time.
func Take(path string, started time.Time) *Holder {
	folder, name := open(path)
	h := &Holder{folder: folder}
	if name != "" && unix.FcntlFlock(folder.Fd(), unix.F_OFD_SETLK, byteOf(started, unix.F_RDLCK)) == nil {
		h.lease.Folder, _ = filepath.Abs(path)
		h.lease.Lock = name
	}
	return h
}

// For gives the lease of a record that will be saved again within some time.
func (h *Holder) For(term time.Duration) *results.Lease {
	lease := h.lease
	lease.Until = time.Now().UTC().Add(term)
	return &lease
}

// Release must come after the final record has been saved. The end of the process does the same.
func (h *Holder) Release() { _ = h.folder.Close() }

// State is what a reader knows of a launch.
type State int

// The states.
const (
	Ended State = iota // the record has no lease
	Died
	Running
	// Unexpired is a launch of another host, which is running unless it has died since it last saved its record.
	Unexpired
)

// StateOf looks at the launch of a record that was read from a file.
func StateOf(record *results.Record, file string) State {
	lease := record.Lease
	if lease == nil || record.Status != results.Failed {
		return Ended
	}
	if strings.HasPrefix(lease.Lock, bootID()+"/") {
		// The file may be a copy, or its folder may have another path here.
		for _, path := range []string{filepath.Dir(file), lease.Folder} {
			folder, name := open(path)
			lock := byteOf(record.Started, unix.F_WRLCK)
			known := name == lease.Lock && unix.FcntlFlock(folder.Fd(), unix.F_OFD_GETLK, lock) == nil
			_ = folder.Close()
			if known && lock.Type == unix.F_UNLCK {
				return Died
			} else if known {
				return Running
			}
		}
	}
	if left := time.Until(lease.Until); left > 0 && left < MaxTerm+time.Minute { // or a wrong clock would hide a death for long
		return Unexpired
	}
	return Died
}

// IsRunning reports whether the launch is taken to be running.
func (s State) IsRunning() bool { return s == Running || s == Unexpired }

// Explain says what a record with a lease amounts to.
func (s State) Explain(record *results.Record) string {
	switch s {
	case Died:
		return "the launch died before it could finish: it was killed, or its host was lost"
	case Running:
		return "the launch is still running"
	case Unexpired:
		return "the launch is still running on another host, and has died if it saves nothing by " + record.Lease.Until.Format(time.RFC3339)
	}
	return record.Error
}
