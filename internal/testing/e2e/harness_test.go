// Package e2e_test uses the built binary as a user would.
package e2e_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/results"
)

// timeout only keeps a broken test from hanging. Nothing is expected to take nearly so long.
var timeout = 60 * time.Second

// takesLonger multiplies the timeout until the test ends.
func takesLonger(t *testing.T, times int) {
	usual := timeout
	timeout *= time.Duration(times)
	t.Cleanup(func() { timeout = usual })
}

var binaries, ginbench string

func TestMain(m *testing.M) {
	_ = os.Setenv("CUDA_VISIBLE_DEVICES", "") // on a machine with a GPU, these tests still mean the host
	var err error
	if binaries, err = os.MkdirTemp("", "e2e"); err == nil {
		err = os.Chmod(binaries, 0o755)
	}
	ginbench = os.Getenv("GINBENCH_TEST_BINARY")
	if err == nil && ginbench == "" {
		ginbench, err = build("ginbench", "../../../cmd/ginbench", "-tags", ownTags())
	}
	status := 1
	if err != nil {
		fmt.Println(err)
	} else {
		status = m.Run()
	}
	_ = os.RemoveAll(binaries)
	os.Exit(status)
}

// ownTags are those that these tests were built with.
func ownTags() string {
	info, _ := debug.ReadBuildInfo()
	for _, setting := range info.Settings {
		if setting.Key == "-tags" {
			return setting.Value
		}
	}
	return ""
}

func build(name, source string, flags ...string) (string, error) {
	path := filepath.Join(binaries, name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if output, err := exec.Command("go", slices.Concat([]string{"build", "-o", path}, flags, []string{source})...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", source, err, output)
	}
	return path, nil
}

func must[Value any](value Value, err error) Value {
	if err != nil {
		panic(err)
	}
	return value
}

type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(text []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(text)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// process is a command that has been started.
type process struct {
	t              testing.TB
	command        *exec.Cmd
	stdout, stderr transcript
	inside         []string // the prefix that runs a command where the process's pids mean something
}

// start runs words, split at spaces, in which ginbench stands for the binary.
func start(t testing.TB, words string, verbatim ...string) *process {
	t.Helper()
	args := strings.Fields(words)
	for i, arg := range args {
		if arg == "ginbench" {
			args[i] = ginbench
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	p := &process{t: t, command: exec.CommandContext(ctx, args[0], append(args[1:], verbatim...)...)}
	if filepath.Base(args[0]) == "run" {
		p.inside = args[:1]
	}
	p.command.Stdout, p.command.Stderr, p.command.WaitDelay = &p.stdout, &p.stderr, 20*time.Second
	p.command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := p.command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-p.command.Process.Pid, syscall.SIGKILL)
		cancel()
	})
	return p
}

func (p *process) fatalf(format string, args ...any) {
	p.t.Helper()
	p.t.Fatalf("%s\ncommand: %s\nstdout:\n%s\nstderr:\n%s", fmt.Sprintf(format, args...), p.command, &p.stdout, &p.stderr)
}

const anyFailure, anyStatus = -100, -101

// exits waits for the process to end with a status.
func (p *process) exits(status int) *process {
	p.t.Helper()
	err := p.command.Wait()
	actual := p.command.ProcessState.ExitCode()
	if errors.Is(err, exec.ErrWaitDelay) || actual != status && status != anyStatus && (status != anyFailure || actual <= 0) {
		p.fatalf("exit status %d (%v), want %d", actual, err, status)
	}
	return p
}

// says requires exactly one line of standard error to match.
func (p *process) says(pattern string) *process {
	p.t.Helper()
	if matches := regexp.MustCompile("(?m)"+pattern).FindAllString(p.stderr.String(), -1); len(matches) != 1 {
		p.fatalf("%d lines match %q, want 1", len(matches), pattern)
	}
	return p
}

func (p *process) eventually(what string, holds func() bool) {
	p.t.Helper()
	for start := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > timeout/2 {
			p.fatalf("gave up waiting until %s", what)
		}
	}
}

var placementLine = regexp.MustCompile(`# rank (\d+) +host \S+ +pid (\d+)`)

// pids waits for the placement and returns each rank's process.
func (p *process) pids(ranks int) []int {
	p.t.Helper()
	var lines [][]string
	p.eventually("the placement is printed", func() bool {
		lines = placementLine.FindAllStringSubmatch(p.stdout.String()+p.stderr.String(), -1)
		return len(lines) == ranks
	})
	pids := make([]int, ranks)
	for _, line := range lines {
		pids[must(strconv.Atoi(line[1]))] = must(strconv.Atoi(line[2]))
	}
	return pids
}

func (p *process) beside(args ...string) string {
	args = slices.Concat(p.inside, args)
	output, _ := exec.Command(args[0], args[1:]...).Output()
	return strings.TrimSpace(string(output))
}

func (p *process) signal(name string, pid int) {
	p.beside("sh", "-c", fmt.Sprintf("kill -%s %d", name, pid))
}

func (p *process) leavesNoneOf(pids []int) {
	p.t.Helper()
	for _, pid := range pids {
		p.eventually(fmt.Sprintf("process %d is gone", pid), func() bool {
			stat := p.beside("cat", fmt.Sprintf("/proc/%d/stat", pid))
			return stat == "" || strings.Contains(stat, ") Z ")
		})
	}
}

func (p *process) decode(text string) results.Record {
	p.t.Helper()
	var record results.Record
	if err := json.Unmarshal([]byte(text), &record); err != nil {
		p.fatalf("not one record: %v\n%s", err, text)
	}
	return record
}

func (p *process) record() results.Record { return p.decode(p.stdout.String()) }

func (p *process) recordIn(file string) results.Record {
	text, _ := os.ReadFile(file)
	return p.decode(string(text))
}

// awaitRows waits until the record in a file, which must be whole whenever it is there, has rows.
func (p *process) awaitRows(file string, rows int) {
	p.eventually("there are rows", func() bool {
		_, err := os.Stat(file)
		return err == nil && len(p.recordIn(file).Results) >= rows
	})
}

// endless is a run that has rows within a second, and goes on for many minutes.
const endless = " ping -b 8 -e 9000 -i 1 "

func program(t *testing.T, component string, names ...string) string {
	t.Helper()
	var err error
	for _, name := range names {
		var path string
		if path, err = exec.LookPath(name); err == nil {
			return path
		}
	}
	needs.Component(t, component, err)
	return ""
}

// cluster returns the folder of the two-host cluster that .ci/cluster starts.
func cluster(t *testing.T) string {
	t.Helper()
	needs.Time(t)
	folder := os.Getenv("GINBENCH_TEST_CLUSTER")
	_, err := os.Stat(filepath.Join(folder, "ready"))
	if folder == "" {
		err = errors.New("GINBENCH_TEST_CLUSTER is not set; see docs/development.md")
	}
	needs.Component(t, "cluster", err)
	return folder
}

// launcher gives the words that start ranks on one host, up to the number of them.
type launcher struct {
	name, recorded string
	words          func(*testing.T) string
}

func openMPI(t *testing.T) string {
	return program(t, "openmpi", "mpirun.openmpi") + " --allow-run-as-root --oversubscribe"
}

func mpich(t *testing.T) string { return program(t, "mpich", "mpirun.mpich", "mpiexec.hydra") }

func srun(mpi string) func(*testing.T) string {
	return func(t *testing.T) string { return cluster(t) + "/run srun -N1 --overcommit --mpi=" + mpi + " -n" }
}

var launchers = []launcher{
	{"openmpi", "pmix", func(t *testing.T) string { return openMPI(t) + " -np" }},
	{"mpich", "pmi", func(t *testing.T) string { return mpich(t) + " -np" }},
	{"srun-none", "slurm", srun("none")},
	{"srun-pmi2", "pmi", srun("pmi2")},
	{"srun-pmix", "pmix", srun("pmix")},
}

func underEachLauncher(t *testing.T, test func(t *testing.T, l launcher, words string)) {
	for _, l := range launchers {
		t.Run(l.name, func(t *testing.T) { test(t, l, l.words(t)) })
	}
}

// script writes a shell script in which $rank is the rank under any launcher, and $ginbench the binary.
func script(t *testing.T, body string) string {
	path := filepath.Join(t.TempDir(), "script")
	text := fmt.Sprintf("#!/bin/sh\nrank=${PMI_RANK:-${PMIX_RANK:-$SLURM_PROCID}} ginbench=%s\n%s\n", ginbench, body)
	if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}
