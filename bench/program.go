package bench

import (
	"errors"

	"github.com/ginbench/ginbench/internal/bench/own"
	"github.com/ginbench/ginbench/results"
)

func init() {
	own.ProgramOf = func(benchmark any) own.Program { return benchmark.(Benchmark).program() }
}

func (b Benchmark) program() own.Program {
	return own.Program{Name: b.Name, Summary: b.Summary, Examples: b.Examples, Flags: b.Flags, MinBytes: b.MinBytes, MaxBytes: b.MaxBytes,
		GPUMemory: b.GPUMemory, Cases: b.cases}
}

func (b Benchmark) cases(ranks int, sizes []int) (all []own.Case, err error) {
	if b.Cases == nil {
		return nil, errors.New("the benchmark has no Cases")
	}
	cases, err := b.Cases(Job{ranks, sizes})
	for _, c := range cases {
		row := results.Row{Op: c.Op, Algorithm: c.Variant, Bytes: int64(c.Bytes), Options: results.Options{Traffic: c.Settings}}
		if count := int64(c.Count); count != 0 {
			row.Count = &count
		}
		all = append(all, own.Case{Row: row, Messages: c.Messages, WindowBytes: c.WindowBytes, Tail: c.Tail,
			Prepare: step(c.Prepare), Run: step(c.Run), Check: step(c.Check)})
	}
	return all, err
}

func step(call func(*B) error) own.Step {
	if call == nil {
		return nil
	}
	b := new(B)
	return func(r *own.Round) error {
		*b = B{r.Comm, r.Context, r.Window, r.Iterations, r}
		return call(b)
	}
}
