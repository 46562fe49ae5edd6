package cli

import (
	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/results/lease"
	"github.com/ginbench/ginbench/internal/results/variables"
	"github.com/ginbench/ginbench/results"
)

// settle makes a checkpoint say what has become of its launch. It keeps its lease only while that is running.
func settle(record *results.Record, file string) {
	state := lease.StateOf(record, file)
	if record.Error = state.Explain(record); !state.Goes() {
		record.Lease = nil
	}
}

// shownAs gives a settled record as a format may print it, or nil. Only JSON has a stored record whole, and only
// that and the table can say that a launch is still running.
func (in *invocation) shownAs(f format.Format, record *results.Record) *results.Record {
	if f.Name == "json" && record.Source == nil {
		return record
	}
	record = variables.WithoutSecrets(record)
	switch {
	case record.Lease == nil:
	case f.Name == format.Table.Name:
		record.Status = "running"
	default:
		in.warn("a launch is left out: " + record.Error)
		return nil
	}
	return record
}
