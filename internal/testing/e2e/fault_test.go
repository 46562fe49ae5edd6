package e2e_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/results"
)

// underWay starts an endless run and returns once it has rows.
func underWay(t *testing.T, words, flags string) (p *process, pids []int, file string) {
	file = filepath.Join(t.TempDir(), "record.json")
	p = start(t, words+" ginbench"+endless+flags+" -J "+file)
	pids = p.pids(2)
	p.awaitRows(file, 2)
	return p, pids, file
}

func (p *process) kept(file string, status results.Status, reason string) {
	p.t.Helper()
	if record := p.recordIn(file); record.Status != status || len(record.Results) < 2 || !strings.Contains(record.Error, reason) {
		p.fatalf("the record is %s (%s) with %d rows, want %s (%s)", record.Status, record.Error, len(record.Results), status, reason)
	}
}

func (p *process) failedAs(file string, kind results.FailureKind, ranks ...int) {
	p.t.Helper()
	p.kept(file, results.Failed, "")
	failure := p.recordIn(file).Failure
	if !failure.Is(kind) {
		p.fatalf("the failure is %+v, want %s", failure, kind)
	}
	if !slices.Equal(failure.Ranks, ranks) {
		p.fatalf("the failure names the ranks %v, want %v", failure.Ranks, ranks)
	}
}

func TestALostLocalRankIsNamed(t *testing.T) {
	needs.Time(t)
	for _, c := range []struct {
		rank         int
		signal, says string
		kept         results.FailureKind
		ranks        []int
	}{
		{1, "KILL", "died", results.FailureDied, []int{1}},
		{0, "KILL", "died", results.FailureUnfinished, nil},
		{1, "STOP", "does not respond", results.FailureUnresponsive, []int{1}},
		{0, "STOP", "does not respond", results.FailureUnfinished, nil},
	} {
		t.Run(fmt.Sprint(c.signal, c.rank), func(t *testing.T) {
			p, pids, file := underWay(t, "", "-T 1")
			p.signal(c.signal, pids[c.rank])
			subject := `(ping put, \d+ bytes: )`
			if c.kept == results.FailureDied { // of which rank 0 may hear between two rows
				subject += "?"
			}
			p.exits(1).says(fmt.Sprintf(`^ginbench: %srank %d \(host \S+, pid %d\) %s`, subject, c.rank, pids[c.rank], c.says))
			p.leavesNoneOf(pids)
			p.failedAs(file, c.kept, c.ranks...)
		})
	}
}

func TestALostRankEndsTheJobUnderEachLauncher(t *testing.T) {
	needs.Time(t)
	underEachLauncher(t, func(t *testing.T, l launcher, words string) {
		p, pids, file := underWay(t, words+" 2", "-T 1")
		p.signal("STOP", pids[1])
		p.exits(anyFailure).says(`^ginbench: .*rank 1 \(host .* does not respond`).leavesNoneOf(pids)
		p.kept(file, results.Failed, "rank 1")

		p, pids, file = underWay(t, words+" 2", "")
		p.signal("KILL", pids[1])
		p.exits(anyFailure).leavesNoneOf(pids)
		if l.name == "mpich" { // which kills the other ranks at once, and names the process itself
			p.kept(file, results.Failed, "")
		} else {
			p.says(`^ginbench: .*rank 1 \(host .* died`).kept(file, results.Failed, "rank 1")
		}
	})
}

func TestOneMessageNamesTheStoppedRankOfFour(t *testing.T) {
	needs.Time(t)
	barriers := must(build("barriers", "./testdata/barriers"))
	for _, rank := range []int{2, 0} {
		p := start(t, barriers)
		pids := p.pids(4)
		p.signal("STOP", pids[rank])
		p.exits(1).says("^barriers: ").says(fmt.Sprintf(`^barriers: rank %d \(host \S+, pid %d\) does not respond`, rank, pids[rank]))
		p.leavesNoneOf(pids)
	}
}

func TestAnInterruptedRunKeepsItsRows(t *testing.T) {
	for _, signal := range []string{"INT", "TERM"} {
		p, pids, file := underWay(t, "env --default-signal", "--format json")
		p.signal(signal, p.command.Process.Pid)
		p.exits(1).says("^ginbench: .*interrupted: received SIG" + signal).leavesNoneOf(pids)
		p.kept(file, results.Interrupted, signal)
		if p.record().Status != results.Interrupted {
			p.fatalf("standard output lacks the record")
		}
	}
}

func TestNothingOutlivesAKilledLauncher(t *testing.T) {
	needs.Time(t)
	kill := func(t *testing.T, words string) (*process, string) {
		before := must(filepath.Glob("/dev/shm/*"))
		p, pids, file := underWay(t, words, "")
		p.signal("STOP", pids[1])
		p.signal("KILL", p.command.Process.Pid)
		p.exits(-1).leavesNoneOf(pids)
		if after := must(filepath.Glob("/dev/shm/*")); len(after) > len(before) {
			t.Errorf("files were left, perhaps among %v", after)
		}
		return p, file
	}
	t.Run("local", func(t *testing.T) {
		p, file := kill(t, "")
		p.kept(file, results.Interrupted, "")
		// Other launchers may kill rank 0 between the naming of a new record and its renaming.
		if files := must(os.ReadDir(filepath.Dir(file))); len(files) != 1 {
			t.Errorf("the record's folder has %v", files)
		}
	})
	t.Run("openmpi", func(t *testing.T) { kill(t, openMPI(t)+" --mca orte_tmpdir_base "+t.TempDir()+" -np 2") })
	t.Run("mpich", func(t *testing.T) { kill(t, mpich(t)+" -np 2") })
}

func TestASuspendedJobCarriesOn(t *testing.T) {
	needs.Time(t)
	p, _, file := underWay(t, "", "-T 1")
	p.signal("STOP", -p.command.Process.Pid)
	time.Sleep(2 * time.Second)
	rows := len(p.recordIn(file).Results)
	p.signal("CONT", -p.command.Process.Pid)
	p.awaitRows(file, rows+2)
}

// windowOf returns the path, under /proc, of a rank's largest segment.
func windowOf(pid int) (path string) {
	var largest int64
	for _, descriptor := range must(filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))) {
		target, _ := os.Readlink(descriptor)
		if info, err := os.Stat(descriptor); err == nil && strings.Contains(target, "memfd:ginbench") && info.Size() > largest {
			path, largest = descriptor, info.Size()
		}
	}
	return path
}

func TestOneCorruptedByteFailsTheRun(t *testing.T) {
	p, pids, file := underWay(t, "", "")
	source := must(os.OpenFile(windowOf(pids[0]), os.O_RDWR, 0))
	defer func() { _ = source.Close() }()
	// The arena starts with a page of signals, and the next page that holds anything is the source.
	page := int64(os.Getpagesize())
	offset := page
	for word := make([]byte, 8); must(source.ReadAt(word, offset)) == 8 && binary.LittleEndian.Uint64(word) == 0; {
		offset += page
	}
	p.eventually("the corruption is noticed", func() bool {
		must(source.WriteAt([]byte{0x5a}, offset+3))
		return strings.Contains(p.stderr.String(), "wrong data")
	})
	p.exits(1).says(`rank 1 \(host \S+\): wrong data at offset 3 .*expected 0x\w\w, actual 0x5a \(wrong bytes: 1\)`)
	p.failedAs(file, results.FailureWrongData, 1)
}

func TestAnotherUserCannotOpenTheMemory(t *testing.T) {
	needs.Root(t)
	_, pids, _ := underWay(t, "", "")
	window := windowOf(pids[0])
	stranger := exec.Command("head", "-c1", window)
	stranger.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if output, err := stranger.CombinedOutput(); err == nil || !strings.Contains(string(output), "denied") {
		t.Errorf("another user got %q, %v", output, err)
	}
	if err := exec.Command("head", "-c1", window).Run(); err != nil {
		t.Errorf("the owner cannot read %s either: %v", window, err)
	}
}
