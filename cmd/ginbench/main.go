// Command ginbench measures and checks communication between the ranks of a cluster.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/ginbench/ginbench/launch"
)

const (
	exitOK      = 0
	exitFailed  = 1
	exitUsage   = 2
	exitFinding = 3
)

// usageError is a mistake in how ginbench was called.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() { os.Exit(run(filepath.Base(os.Args[0]), os.Args[1:])) }

func run(program string, args []string) int {
	request, mistake := parse(program, args)
	switch {
	case request.command.newTool != nil && mistake != nil:
		return complain(mistake)
	case request.command.newTool != nil && request.answer == "":
		return runTool(request)
	}
	job, err := launch.Find()
	switch alone := errors.Is(err, launch.ErrNoLauncher) || err == nil && job.Size() == 1 && job.Launcher() != "local" && request.ranks != 0; {
	case mistake == nil && request.answer != "":
		if job == nil || job.Rank() == 0 {
			fmt.Print(request.answer)
		}
		return exitOK
	case mistake != nil && (alone || err != nil):
		return complain(mistake)
	case alone:
		return launchLocally(request)
	case err != nil:
		report := newReport(request, "", true)
		return complain(errors.Join(err, report.openFile(), report.finish(err)))
	}
	return runRank(job, request, mistake)
}

// launchLocally stops at the first launch that does not end well.
func launchLocally(r request) int {
	for range max(r.launches, 1) {
		status, err := launch.Spawn(cmp.Or(r.ranks, 2))
		if complain(err); status != exitOK {
			return status
		}
	}
	return exitOK
}

// complain prints an error, unless another rank does, and returns the status to exit with.
func complain(err error) int {
	if err == nil {
		return exitOK
	}
	if !errors.Is(err, launch.ErrReportedByPeer) {
		fmt.Fprintln(os.Stderr, "ginbench:", err)
	}
	if errors.As(err, &usageError{}) {
		return exitUsage
	}
	return exitFailed
}
