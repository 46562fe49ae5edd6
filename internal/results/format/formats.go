package format

import (
	"io"

	"github.com/ginbench/ginbench/results"
)

// Content is a set of the things that a record can hold.
type Content int

// The contents, by the commands that make them.
const (
	Benchmarks Content = 1 << iota
	Registrations
	Pairs
	Checks
	Acceptances
	MoE
	Own

	Anything = Benchmarks | Registrations | Pairs | Checks | Acceptances | MoE | Own
)

// Format is a way to print records.
type Format struct {
	Name  string
	Holds Content
	// Write prints a finished record. A format with one header for several records has WriteAll instead.
	Write    func(io.Writer, *results.Record) error
	WriteAll func(io.Writer, ...*results.Record) error
	// Fits, if not nil, says why a record cannot be written.
	Fits func(*results.Record) error
	// Live, if not nil, prints rows of these sizes as they are measured.
	Live func(stdout, stderr io.Writer, sizes []int) Printer
	// Remark, if not nil, rewrites a line of standard error, for readers that merge the two streams.
	Remark func(string) string

	Histograms     bool // has room for them
	OneLineASize   bool // has room for one variant
	CountsLaunches bool // so that a launch must not be printed twice
	OnlyLatest     bool // has one value for each series
}

// Printer prints a run as it goes.
type Printer interface {
	Begin(record *results.Record, transport string) error
	Add(rows []results.Row) error
	End(record *results.Record) error
}

// Table is the default.
var Table = Format{Name: "table", Holds: Anything, Write: WholeTable, Histograms: true,
	Live: func(stdout, _ io.Writer, sizes []int) Printer { return NewTableWriter(stdout, sizes) }}

func (f Format) String() string { return f.Name }

// Print writes one record, in a format of either kind.
func (f Format) Print(w io.Writer, record *results.Record) error {
	if f.WriteAll != nil {
		return f.WriteAll(w, record)
	}
	return f.Write(w, record)
}
