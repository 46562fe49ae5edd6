package nccltests

import (
	"io"

	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/results"
)

// LiveRun is Live for a run that has yet to find out where it measures, and so whether it touches its buffers.
func (s *Settings) LiveRun(touches func(onGPU bool) bool) func(stdout, stderr io.Writer, sizes []int) format.Printer {
	return func(stdout, _ io.Writer, _ []int) format.Printer {
		return runTable{&collectiveTable{Settings: *s, w: stdout}, touches}
	}
}

type runTable struct {
	*collectiveTable
	touches func(onGPU bool) bool
}

func (t runTable) Begin(record *results.Record, transport string) error {
	t.Asked.Options.Touch = t.touches(transport == "nccl" || transport == "cuda")
	return t.collectiveTable.Begin(record, transport)
}
