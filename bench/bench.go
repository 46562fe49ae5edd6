// Package bench times traffic of your own with ginbench's harness.
//
// A program describes a [Benchmark] and calls [Main]. It is then a command like those of ginbench: it starts its own
// ranks or runs under any launcher, on any host transport, pins its thread, warms up, and prints or stores a record
// that ginbench show, compare, history and report read. The folder examples/bench has a complete one.
//
// Each [Case] gives one row, which is measured in rounds of some milliseconds. In a round every rank calls Prepare,
// then Run between two barriers, and then Check. An error or a panic in any of them, on any rank, ends the job with a
// message that names the rank. So does a call that has not returned after twice the --timeout.
package bench

import (
	"flag"
	"os"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/own"
	"github.com/ginbench/ginbench/internal/cli"
)

// Main carries out the command line, and exits with the status that ginbench would. Without a launcher it starts this
// program again for each rank, so whatever comes before the call runs in each of them too.
func Main(benchmark Benchmark) {
	os.Exit(cli.MainOf(benchmark.program(), os.Args[0], os.Args[1:], os.Stdout, os.Stderr))
}

// Benchmark describes a program. Name and Cases are required.
type Benchmark struct {
	// Name is the test in each row, by which records are matched.
	Name string
	// Summary and Examples are for --help. An example is the flags of one command line.
	Summary  string
	Examples []string
	// Flags are offered beside the common ones, whose names they cannot have. Main parses them.
	Flags *flag.FlagSet
	// MinBytes and MaxBytes are the defaults of -b and -e, the ends of the sweep that gives [Job.Sizes]. If MaxBytes
	// is 0 there are no such flags, and the benchmark chooses its own sizes.
	MinBytes, MaxBytes int
	// GPUMemory puts the window in GPU memory if every rank has a GPU and the transport can register it, and offers
	// --mem_type. The rows say which memory it was. The host still posts the operations.
	GPUMemory bool
	// Cases lists what to measure, alike on every rank. It is called once the flags are parsed, and an error from it
	// refuses the run as a mistake in the command line.
	Cases func(Job) ([]Case, error)
}

// Job is what the command line and the launcher have settled.
type Job struct {
	Ranks int
	Sizes []int // in bytes, from -b, -e, -f and -i
}

// Case is one row: one variant at one size. Only Run is required.
//
// Neighbouring cases that differ in Variant, and have the same Op, Settings and Bytes, take turns round by round, so
// that a machine that drifts affects them alike. Every such group must have the same number of variants.
type Case struct {
	// Op, Variant and Settings tell rows apart: only those that agree in all three, and in Bytes, are compared across
	// launches. A record has them as op, algorithm and options.traffic. Empty Settings stand for the names and values of
	// all of [Benchmark.Flags].
	Op, Variant, Settings string
	// Bytes is the row's size: what each rank that calls [B.Loop] moves in one iteration. Messages is how many operations
	// it takes for that, and 0 means 1. The row's rates are the total of those ranks.
	Bytes, Messages int
	// Count, if not 0, is shown beside Bytes: the size in a unit of your own, such as tokens.
	Count int
	// WindowBytes is how much of [B.Window] the case uses.
	WindowBytes int
	// Tail times every iteration by itself, and goes on for up to two seconds to get a 99th percentile. Without it,
	// iterations too short for the clock are timed in batches.
	Tail bool

	// Prepare is untimed, and must not communicate.
	Prepare func(*B) error
	// Run does the round's iterations, and should not allocate: the garbage collector runs only between rounds.
	Run func(*B) error
	// Check is untimed, and returns an error if the round has left wrong data. All that the ranks posted has landed by
	// then. Without a Check, the row says that it was not checked.
	Check func(*B) error
}

// B is one rank's part in a round.
type B struct {
	Comm *gin.Comm
	// Context has 64 signals and 64 counters, which are 0 when a round starts.
	Context *gin.Context
	// Window is the same for all cases. Before Prepare, if the case has a Check, its first WindowBytes are filled with
	// data that differs from rank to rank, place to place and round to round. In GPU memory it has no Bytes.
	Window *gin.Window
	// N is the number of iterations in this round.
	N int

	round *own.Round
}

// Loop is true N times, and times what lies between the calls:
//
//	for b.Loop() {
//		// Post, and wait for whatever the time should include.
//	}
//
// Run must loop so on rank 0. Another rank may too, or may answer N times without being timed, or may return at once.
// A row has the times of the slowest rank that loops.
func (b *B) Loop() bool { return b.round.Loop() }

// Expect returns an error unless length bytes at offset in this rank's window are those that rank's window was filled
// with at rankOffset. With this rank and the same offset, it shows that nothing has written there. It is for Check.
func (b *B) Expect(offset, length, rank, rankOffset int) error {
	return b.round.Expect(offset, length, rank, rankOffset)
}
