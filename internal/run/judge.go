package run

import (
	"time"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/verdict"
	"github.com/ginbench/ginbench/results"
)

// ExitCannotTell is the status of a command that ran to its end without grounds for either verdict.
const ExitCannotTell = 4

// judge is Work that gives a verdict on its record, however the run has ended and on whichever rank reports that.
type judge interface {
	judge(record *results.Record) error
	// relieve is called first on a rank that has lost rank 0. It reports whether that rank is to give the verdict, and
	// returns the launch's record if it can read what rank 0 has saved.
	relieve(file string, started time.Time, lost results.Failure) (saved *results.Record, speaks bool)
}

// verdictStatus replaces the status of a run that has a verdict. A dead host ends an acceptance, but is also a verdict.
func verdictStatus(record *results.Record, status int) int {
	if a := record.Acceptance; a != nil && a.Verdict == results.Rejected {
		return ExitFinding
	}
	if v, _ := verdict.OfLaunch(series.Digest(record, "")); v == results.CannotTell && status == ExitOK {
		return ExitCannotTell
	}
	return status
}
