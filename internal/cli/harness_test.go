package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/launch"
	"github.com/ginbench/ginbench/results"
)

var (
	update = flag.Bool("update", false, "rewrite the golden files and docs/reference.md")
	binary = flag.String("binary", "", "test this built `ginbench`, such as a release, instead of calling Main")
)

var testdata, released = must(filepath.Abs("testdata")), must(filepath.Abs("../../results/testdata/released"))

func TestMain(m *testing.M) {
	time.Local = time.UTC
	if _, err := launch.Find(); err == nil {
		panic("this test binary is a rank: a command line that starts a job belongs in package e2e")
	}
	os.Exit(m.Run())
}

func must[Value any](value Value, err error) Value {
	if err != nil {
		panic(err)
	}
	return value
}

// outcome is what a command line did.
type outcome struct {
	t                    *testing.T
	line, stdout, stderr string
	status               int
}

// call runs a line, split at spaces, whose first word is the program's name.
func call(t *testing.T, line string, verbatim ...string) outcome {
	words := append(strings.Fields(line), verbatim...)
	var stdout, stderr bytes.Buffer
	o := outcome{t: t, line: strings.Join(words, " ")}
	if *binary == "" {
		o.status = Main("test", words[0], words[1:], &stdout, &stderr)
	} else {
		command := &exec.Cmd{Path: *binary, Args: words, Stdout: &stdout, Stderr: &stderr, Env: append(os.Environ(), "TZ=UTC")}
		if err := command.Run(); command.ProcessState == nil {
			t.Fatal(err)
		}
		o.status = command.ProcessState.ExitCode()
	}
	o.stdout, o.stderr = stdout.String(), stderr.String()
	return o
}

func (o outcome) String() string {
	text := fmt.Sprintf("$ %s\n%s", o.line, o.stdout)
	for line := range strings.Lines(o.stderr) {
		text += "[stderr] " + line
	}
	return fmt.Sprintf("%s[exit %d]\n\n", text, o.status)
}

func write(t *testing.T, path, text string) string {
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
	return path
}

func golden(t *testing.T, name, got string) {
	t.Helper()
	matchFile(t, filepath.Join(testdata, "golden", name+".txt"), got)
}

func matchFile(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		write(t, path, got)
	}
	wanted, lines := strings.Split(string(must(os.ReadFile(path)))+"\n(end)", "\n"), strings.Split(got+"\n(end)", "\n")
	for i := range min(len(wanted), len(lines)) {
		if lines[i] != wanted[i] {
			t.Errorf("%s, line %d (if the change is meant, run go test ./internal/cli -update):\n got: %s\nwant: %s", path, i+1, lines[i], wanted[i])
			return
		}
	}
}

// nights writes a launch a night, from 1 March on, whose one row takes so many microseconds.
func nights(t *testing.T, folder string, first int, library string, times ...float64) string {
	for i, us := range times {
		record := results.Record{FormatVersion: 1, Status: results.OK, Started: time.Date(2026, 3, 1+first+i, 12, 0, 0, 1, time.UTC),
			Labels: map[string]string{"library": library}, Build: results.Build{Libraries: map[string]string{"ucx": library}},
			Results: []results.Row{{Test: "pingpong", Bytes: 8, Iters: 1e6, Metric: results.HalfRoundTrip, TimeUS: results.Times{Mean: &us, Median: &us}}}}
		if us == 0 {
			record.Status, record.Error, record.Results = results.Failed, "rank 1 died", nil
		}
		write(t, fmt.Sprintf("%s/%d.json", folder, first+i), string(must(json.Marshal(record))))
	}
	return " " + folder
}

var nearly25 = []float64{25.1, 24.8, 25.3, 24.9, 25, 25.4, 24.7, 25.2, 25, 24.9, 25.1, 24.6, 25.2, 25, 24.8}

func (o outcome) exits(status int) outcome {
	o.t.Helper()
	if o.status != status {
		o.t.Fatalf("want status %d:\n%v", status, o)
	}
	return o
}

// says requires exactly one line of standard error to match.
func (o outcome) says(pattern string) outcome {
	o.t.Helper()
	if matches := regexp.MustCompile("(?m)"+pattern).FindAllString(o.stderr, -1); len(matches) != 1 {
		o.t.Fatalf("%d lines match %q, want 1:\n%v", len(matches), pattern, o)
	}
	return o
}

func (o outcome) prints(patterns ...string) {
	o.t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(o.stdout) {
			o.t.Fatalf("nothing matches %q:\n%v", pattern, o)
		}
	}
}
