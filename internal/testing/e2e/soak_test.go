package e2e_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/results/lease"
	"github.com/ginbench/ginbench/internal/results/store"
	"github.com/ginbench/ginbench/results"
)

const (
	soakOverlap = 12 // most of a run with a stopped process is a wait for the timeout
	soakRows    = 3
	soakFlags   = " -b 768 -e 3072 -n 20 -w 0 -T 3 -J record.json --store store"
	soakHang    = 40 * time.Second
	theLauncher = -1
	everyRank   = -2
	tooLate     = "the victim had already ended"
)

// fault is one run of the soak. It follows from the seed and its number.
type fault struct {
	launcher, benchmark, transport string
	ranks, victim                  int
	signal                         syscall.Signal
	// The signal comes some time after a number of rows, or with -1 after the victim has started.
	rows  int
	delay time.Duration
}

func drawFault(seed, number uint64, transports []string) fault {
	random := rand.New(rand.NewPCG(seed, number))
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	f := fault{launcher: pick("local", "local", "local", "local", "openmpi", "mpich"), transport: pick(transports...), ranks: 2,
		benchmark: pick("pingpong --gin_op put_signal", "ping", "bw", "all_reduce", "all_gather", "alltoall", "broadcast"),
		signal:    []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP}[random.IntN(2)], rows: -1}
	if !strings.HasPrefix(f.benchmark, "ping") && f.benchmark != "bw" {
		f.ranks += random.IntN(3)
	}
	f.victim = random.IntN(f.ranks)
	switch random.IntN(5) {
	case 0:
		f.victim = theLauncher
	case 1:
		f.victim, f.signal = everyRank, syscall.SIGKILL
	}
	span := 200 * time.Millisecond
	switch random.IntN(3) {
	case 1:
		f.rows, span = random.IntN(soakRows), 10*time.Millisecond
	case 2:
		f.rows, span = soakRows, 5*time.Millisecond
	}
	share := random.Float64()
	f.delay = time.Duration(share * share * share * float64(span)) // short stages come first, and get their share
	return f
}

func (f fault) kind() string {
	verb, whom := "kill", "rank"
	if f.signal == syscall.SIGSTOP {
		verb = "stop"
	}
	switch f.victim {
	case theLauncher:
		whom = "launcher"
	case everyRank:
		whom = "every rank"
	}
	return fmt.Sprintf("%s %s, %s", verb, whom, f.launcher)
}

func (f fault) stage() string {
	switch f.rows {
	case -1:
		return "start-up"
	case soakRows:
		return "tear-down"
	}
	return "measuring"
}

// soakRun is a fault under way. Its processes are those that work in its folder.
type soakRun struct {
	fault
	folder         string
	command        *exec.Cmd
	stdout, stderr transcript
	ended          chan struct{}
	victimPID      int
	launcherHung   bool
}

func (r *soakRun) start(launcherWords string) error {
	args := slices.Concat(strings.Fields(launcherWords), []string{ginbench}, strings.Fields(r.benchmark+" --transport "+r.transport+soakFlags))
	if count := strconv.Itoa(r.ranks); launcherWords == "" {
		args = append(args, "--np", count)
	} else {
		args = slices.Insert(args, slices.Index(args, ginbench), "-np", count)
	}
	r.command = exec.Command(args[0], args[1:]...)
	r.command.Dir, r.command.Stdout, r.command.Stderr = r.folder, &r.stdout, &r.stderr
	r.command.Env, r.command.SysProcAttr = append(os.Environ(), "TMPDIR="+r.folder,
		"FI_PROVIDER=tcp", "FI_TCP_IFACE=lo", "UCX_TLS=tcp", "UCX_NET_DEVICES=lo"), &syscall.SysProcAttr{Setpgid: true}
	if err := r.command.Start(); err != nil {
		return err
	}
	go func() {
		_ = r.command.Wait()
		close(r.ended)
	}()
	return nil
}

func (r *soakRun) hasEnded() bool {
	select {
	case <-r.ended:
		return true
	default:
		return false
	}
}

var rankVariable = regexp.MustCompile(`(?:^|\x00)(?:GINBENCH|PMI|PMIX)_RANK=(\d+)`)

// processes maps each live process of the run to its rank, or to theLauncher.
func (r *soakRun) processes() map[int]int {
	found := map[int]int{}
	for _, entry := range must(os.ReadDir("/proc")) {
		pid, notAProcess := strconv.Atoi(entry.Name())
		if folder, _ := os.Readlink("/proc/" + entry.Name() + "/cwd"); notAProcess != nil || folder != r.folder {
			continue
		}
		environment, _ := os.ReadFile("/proc/" + entry.Name() + "/environ")
		found[pid] = theLauncher
		if rankVariable.Match(environment) {
			found[pid] = must(strconv.Atoi(string(rankVariable.FindSubmatch(environment)[1])))
		}
	}
	return found
}

func soon(pause time.Duration, holds func() bool) bool {
	for began := time.Now(); !holds(); time.Sleep(pause) {
		if time.Since(began) > soakHang {
			return false
		}
	}
	return true
}

// strike reports whether the victim was still there to be signalled.
func (r *soakRun) strike() bool {
	soon(2*time.Millisecond, func() bool {
		for pid, rank := range r.processes() {
			if r.victim == everyRank && rank == 0 || rank == r.victim && (rank != theLauncher || pid == r.command.Process.Pid) {
				r.victimPID = pid
			}
		}
		return r.victimPID != 0 || r.hasEnded()
	})
	if r.victimPID == 0 {
		return false
	}
	victim := must(os.FindProcess(r.victimPID)) // a handle, which no later process with that number answers to
	defer func() { _ = victim.Release() }()
	soon(500*time.Microsecond, func() bool {
		table := r.stdout.String()
		return r.rows < 0 || table != "" && rowsIn(table) >= r.rows || r.hasEnded()
	})
	time.Sleep(r.delay)
	folder, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", r.victimPID))
	if folder == r.folder && r.victim == everyRank {
		r.killTheRanks()
		return true
	}
	return folder == r.folder && victim.Signal(r.signal) == nil
}

// killTheRanks stops them all first, so that none can tell of another's death.
func (r *soakRun) killTheRanks() {
	processes := r.processes()
	for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
		for pid, rank := range processes {
			if rank != theLauncher {
				_ = syscall.Kill(pid, signal)
			}
		}
	}
}

func (r *soakRun) awaitTheEnd() error {
	if r.victim == theLauncher && r.signal == syscall.SIGSTOP {
		time.Sleep(200 * time.Millisecond) // for a rank that was being started
		if !soon(100*time.Millisecond, func() bool {
			return !r.hasRanks()
		}) {
			return errors.New("the ranks hang while the launcher is stopped")
		}
		_ = r.command.Process.Signal(syscall.SIGCONT)
		if r.launcher != "local" {
			r.endAHungLauncher()
		}
	}
	if !soon(20*time.Millisecond, r.hasEnded) {
		return fmt.Errorf("a hang, of %v", r.processes())
	}
	if !soon(100*time.Millisecond, func() bool { return len(r.processes()) == 0 }) {
		return fmt.Errorf("stray processes: %v", r.processes())
	}
	return nil
}

// endAHungLauncher is for a fault of mpirun's own: it may wait for ever after all its ranks have exited.
func (r *soakRun) endAHungLauncher() {
	select {
	case <-r.ended:
	case <-time.After(soakHang / 2):
		r.launcherHung = !r.hasRanks()
		if r.launcherHung {
			_ = r.command.Process.Kill()
		}
	}
}

func (r *soakRun) hasRanks() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(r.processes())), func(rank int) bool { return rank != theLauncher })
}

func (r *soakRun) checkRecords() error {
	stored, _, _, _ := store.Files(r.folder + "/store")
	if _, err := os.Stat(r.folder + "/store"); err != nil {
		stored = nil
	}
	files := append(must(filepath.Glob(r.folder+"/record.json")), stored...)
	succeeded := r.command.ProcessState.Success()
	began := strings.Contains(r.stdout.String(), "# rank 0")
	most := 1
	if r.signal == syscall.SIGSTOP || r.victim == theLauncher || !began { // ranks that never met may each store their failure
		most = r.ranks
	}
	if len(stored) > most || began && stored == nil || succeeded && len(files) != 2 {
		return fmt.Errorf("the records are %v", files)
	}
	rows := 0
	for _, file := range files {
		var record results.Record
		if err := json.Unmarshal(must(os.ReadFile(file)), &record); err != nil {
			return fmt.Errorf("%s is damaged: %w", file, err)
		}
		ok := record.Status == results.OK
		if ok && len(record.Results) != soakRows || !ok && (succeeded || record.Error == "") {
			return fmt.Errorf("%s is %s (%s) with %d rows", file, record.Status, record.Error, len(record.Results))
		}
		if _, err := r.checkBlame(record.Error); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		// A killed process holds its lock until its last thread has gone, which may be after its first has.
		soon(time.Millisecond, func() bool { return lease.StateOf(&record, file) != lease.Running })
		if lease.StateOf(&record, file).IsRunning() {
			return fmt.Errorf("%s seems to be running", file)
		}
		if slices.Contains(stored, file) {
			rows = max(rows, len(record.Results))
		}
	}
	if printed := rowsIn(r.stdout.String()); rows < printed {
		return fmt.Errorf("%d rows were printed, and %d stored", printed, rows)
	}
	return nil
}

var (
	accusation = regexp.MustCompile(`((?:rank \d+(?: \([^)]*\))?(?: and )?)+) (?:died|does not respond|was killed|is stopped|did not exit)` +
		`|missing: (rank [\d,-]+)|could not reach (rank 0)`)
	accused = regexp.MustCompile(`rank ([\d,-]+)`)
)

// checkBlame fails if a message accuses any rank but the victim.
func (r *soakRun) checkBlame(message string) (named bool, err error) {
	for _, match := range accusation.FindAllStringSubmatch(message, -1) {
		for _, rank := range accused.FindAllStringSubmatch(cmp.Or(match[1:]...), -1) {
			named = true
			if r.victim >= 0 && rank[1] != strconv.Itoa(r.victim) {
				return false, fmt.Errorf("rank %s is blamed", rank[1])
			}
		}
	}
	return named, nil
}

func (r *soakRun) outcome() (string, error) {
	said := r.stdout.String() + r.stderr.String()
	named, err := r.checkBlame(r.stderr.String())
	byLauncher := regexp.MustCompile(fmt.Sprintf(`process rank %d with PID|PID %d RUNNING AT`, r.victim, r.victimPID))
	switch {
	case err != nil:
		return "", err
	case strings.Contains(said, "\ngoroutine "):
		return "", errors.New("a crash")
	case r.command.ProcessState.Success():
		return "finished", nil
	case r.launcherHung:
		return "the ranks ended, but mpirun hung", nil
	case r.victim < 0:
		return "ended", nil
	case named, r.victim == 0 && strings.Contains(said, "could not learn rank 0's address"):
		return "named by ginbench", nil
	case byLauncher.MatchString(said):
		return "named by the launcher", nil
	case r.signal == syscall.SIGKILL && (r.launcher == "mpich" || r.launcher == "openmpi" && r.stdout.String() == ""):
		// Hydra kills the other ranks before they can speak, and names whichever it reaps first. Open MPI
		// may end them before they have started, and name none.
		return "not named: mpirun ended the rest first", nil
	}
	return "", errors.New("the victim is not named")
}

func (r *soakRun) run(launcherWords string) (outcome string, err error) {
	if err := r.start(launcherWords); err != nil {
		return "", err
	}
	defer func() {
		for pid := range r.processes() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}()
	struck := r.strike()
	if err := r.awaitTheEnd(); err != nil {
		return "", err
	}
	if outcome, err = r.outcome(); !struck && r.command.ProcessState.Success() {
		outcome = tooLate
	}
	return outcome, cmp.Or(err, r.checkRecords())
}

func ourSegments() []string { return must(filepath.Glob("/dev/shm/*ginbench*")) }

func TestSoak(t *testing.T) {
	if os.Getenv("GINBENCH_SOAK_RUNS") == "" {
		t.Skip("set GINBENCH_SOAK_RUNS, and GINBENCH_SOAK_SEED if you like")
	}
	runs := must(strconv.Atoi(os.Getenv("GINBENCH_SOAK_RUNS")))
	seed := must(strconv.ParseUint(cmp.Or(os.Getenv("GINBENCH_SOAK_SEED"), "1"), 10, 64))
	words := map[string]string{"openmpi": openMPI(t), "mpich": mpich(t)}
	transports := []string{"shm", "tcp"}
	for _, optional := range []string{"ofi", "ucx"} {
		if slices.Contains(strings.FieldsFunc(ownTags(), func(r rune) bool { return r == ',' || r == ' ' }), optional) {
			transports = append(transports, optional)
		}
	}
	parent, segments := must(filepath.EvalSymlinks(t.TempDir())), ourSegments()

	var mu sync.Mutex
	counts, begun, struck := map[string]int{}, 0, 0
	// A fault that comes too late is not counted, and another takes its place.
	next := func() (number int, wanted bool) {
		mu.Lock()
		defer mu.Unlock()
		begun++
		return begun, struck < runs
	}
	var workers sync.WaitGroup
	for range soakOverlap {
		workers.Go(func() {
			for number, wanted := next(); wanted; number, wanted = next() {
				r := &soakRun{fault: drawFault(seed, uint64(number), transports), folder: filepath.Join(parent, strconv.Itoa(number)), ended: make(chan struct{})}
				outcome, err := "", os.Mkdir(r.folder, 0o700)
				if err == nil {
					outcome, err = r.run(words[r.launcher])
				}
				if err != nil {
					outcome = "FAILED"
					t.Errorf("run %d, %+v, pid %d: %v\n%s%s", number, r.fault, r.victimPID, err, &r.stdout, &r.stderr)
				}
				mu.Lock()
				if outcome == tooLate {
					counts[outcome]++
				} else {
					struck++
					counts[r.kind()+": "+outcome]++
					counts["during "+r.stage()]++
					counts["over "+r.transport]++
				}
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	if left := ourSegments(); len(left) > len(segments) {
		t.Errorf("stray segments among %v", left)
	}
	var table bytes.Buffer
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&table, "\n%5d  %s", counts[name], name)
	}
	hidden := slices.Concat(must(filepath.Glob(parent+"/*/.record.json*")), must(filepath.Glob(parent+"/*/store/.*")))
	t.Logf("seed %d, %d faults, %d hidden temporary files:%s", seed, struck, len(hidden), &table)
}
