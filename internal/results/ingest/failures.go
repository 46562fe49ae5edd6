package ingest

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/ginbench/ginbench/results"
)

// far is the distance from which a failure or a line of numbers is taken to be another program's.
const far = 5

func (t *table) isOver() bool {
	return t.stage == atFooter || t.footless && t.hasRows() && t.distance >= far
}

// takeOtherOutput decides whether a line that is no row tells of the table's failure, or of its end.
func (t *table) takeOtherOutput(l *line, belowHeading bool) {
	switch {
	case t.isOver():
		t.distance++
		t.noteLateFailure(l)
	case t.footless && t.hasRows() && containsAny(l.whole, launchErrors...):
		t.distance = far
	case strings.Contains(l.whole, osuWrongData):
		t.fail(results.FailureWrongData, failureText(l))
	case reportsFailure(l.whole):
		t.fail(results.FailureOther, failureText(l))
	case strings.Contains(l.whole, srunError):
		t.srunWarning = srunWarning{l.number, trimIndent(l.whole), len(t.record.Results)}
	case belowHeading && looksLikeRow(t.margin.cut(l.text)):
		t.warnUnreadable(l.number, l.text)
	case startsCommand(l):
		t.distance = far
	case t.footless && t.distance < far && !mayPrecedeFailure(l.whole):
		t.distance++
	}
}

var shellPrompt = regexp.MustCompile(`^\s*(\[\S+@\S+ [^]]*]|\S+@\S+)?\$ \S`)

// startsCommand is true of a shell's trace or prompt, which shows that it has gone on to its next command.
func startsCommand(l *line) bool {
	return strings.HasPrefix(l.text, "+ ") || strings.Contains(l.whole, "$ ") && shellPrompt.MatchString(l.whole)
}

// mayPrecedeFailure is true of the errors, rules and backtraces that come before a launcher's verdict.
func mayPrecedeFailure(text string) bool {
	return containsAny(strings.ToLower(text), "error", "fail", "fatal", "abort", "signal", "backtrace", "0x", "-----", "=====")
}

// noteLateFailure mentions a failure far below a sweep that ends earlier than the tools do by default.
func (t *table) noteLateFailure(l *line) {
	if !t.footless || t.record.Warnings != nil || t.record.Status != results.OK || !t.hasRows() {
		return
	}
	if len(t.record.Results) > 1 && !t.reachesUsualEnd() && reportsFailure(l.whole) {
		t.warn(l.number, fmt.Sprintf("this failure is far below the table at line %d, and is taken to be another program's", t.record.Source.Line))
	}
}

// reachesUsualEnd is true of a sweep that goes as far as OSU's do by default.
func (t *table) reachesUsualEnd() bool {
	return t.hasRows() && t.record.Results[len(t.record.Results)-1].Bytes >= mebibyte
}

// srunWarning is an error of srun's that does not say that a task ended. Most jobs go on after one.
type srunWarning struct {
	line      int
	text      string
	rowsAbove int
}

// judgeSrunWarning fails the table unless something shows that the program went on after the error.
func (t *table) judgeSrunWarning() {
	switch c := t.srunWarning; {
	case c.text == "":
	case len(t.record.Results) > c.rowsAbove || t.stage == atFooter || t.footless && t.reachesUsualEnd():
		t.warn(c.line, fmt.Sprintf("this error names no failed task, so the table is kept: %.160q", c.text))
	default:
		t.fail(results.FailureOther, c.text)
	}
}

// failureSigns are what the tools, launchers and schedulers print when a run dies.
var failureSigns = []string{" failure", "MPI_ABORT", "MPI_Abort", "Segmentation fault", "Bus error", "core dumped", "exited on signal",
	"non-zero exit code", "non-zero status", "BAD TERMINATION", "Fatal error in", "An error occurred in MPI", "CANCELLED AT",
	"job killed", "Killed", "Caught signal", osuWrongData, "Failed to run test", "Completion with error", "Failed status",
	"Failed to complete run", "Failed to exchange data", "Failed to modify QP", "Couldn't connect to", "Unable to init the socket",
	"Test timeout (", "Test exited with Error", "while running infinitely", "Couldn't post ", "CQ failed", "Did not get Message"}

// launchErrors tell of a program that could not start, which is therefore not the one that printed the rows above.
var launchErrors = []string{"Unable to create step", "Unable to allocate resources", "execve()", "command not found", "error while loading shared libraries",
	"was unable to launch", "was unable to find the specified executable", "not enough slots", "This test requires"}

const (
	srunError    = "srun: error"
	osuWrongData = "DATA VALIDATION ERROR"
)

// stepEnds are in those of srun's errors that tell of the end of a task or a step.
var stepEnds = regexp.MustCompile(`(?i)\btasks? \d|node fail|abort|kill|terminat|timed out|time limit|out of memory|cancel`)

func reportsFailure(text string) bool {
	if _, message, found := strings.Cut(text, srunError); found && stepEnds.MatchString(message) {
		return true
	}
	for _, sign := range failureSigns {
		// NCCL warns of failures that it goes on from, so only the tests' own count.
		if strings.Contains(text, sign) && (sign != " failure" || strings.Contains(text, "Test ")) {
			return true
		}
	}
	return false
}

func failureText(l *line) string {
	if reportsFailure(l.text) {
		return strings.TrimPrefix(strings.TrimLeft(l.text, "#. "), "Test failure: ")
	}
	return trimIndent(l.whole)
}
