package kernel

import (
	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/results"
)

// Description tells the harness what an iteration is. Only Row is required.
type Description struct {
	Row results.Row // without figures
	// Legs divides the time of an iteration, as 2 makes a round trip a latency. 0 means 1.
	Legs int
	// Messages is how many a rank sends in one leg. 0 means 1.
	Messages int
	Sampling Sampling
	// MeanOnly says that the kernel may mark only the start and the end of a round. Rounds are still as Sampling has them.
	MeanOnly bool
	// MaxSamples is the most that a round can hold. 0 means as many as Laps has room for.
	MaxSamples int
	// DeviceClock is what Laps.Tracks count in, if a device keeps the time and not the host.
	DeviceClock *sys.Clock
	// Collective is set if every rank times the same calls. Otherwise the messages of the ranks that time add up.
	Collective *Collective
	// Complete, if not nil, adds figures of the benchmark's own to a measured row, from the sum of Laps.Tally.
	Complete func(row *results.Row, tally []float64)
}

// Sampling says what one sample of a row's distribution is. With several lanes, it is of them all together.
type Sampling int

const (
	// Batches are as many iterations as keep the cost of reading the clock small. The harness chooses how many.
	Batches Sampling = iota
	// Iterations are sampled one by one, whatever reading the clock costs.
	Iterations
	// Tail is Iterations, and the row goes on until it has enough of them for a 99th percentile.
	Tail
	// Exchanges are sampled one by one at no cost: the kernel reads the clock while a message is in flight.
	// It starts each round with an untimed exchange, so its rounds can be short.
	Exchanges
	// Rounds are the samples, for a stream in which single iterations have no time of their own. The kernel marks
	// only the start and the end.
	Rounds
)

// Collective is what one call moves, for the algorithm's bandwidth and for the bus's.
type Collective struct{ Bytes, BusBytes float64 }

// DescribeVariant gives a row the way in which a benchmark uses GIN, and says which of its settings have an effect.
func DescribeVariant(row *results.Row, strong, skipCredit bool, depth int, effects gin.Effects) {
	row.Engine, row.Options.QueueDepth = string(effects.Engine), depth
	row.Variant = results.Variant{Signal: "weak", Credit: "check"}
	row.TookEffect = map[string]bool{"signal": effects.Strong, "credit": effects.Credits, "queue_depth": effects.Credits}
	if strong {
		row.Variant.Signal = "strong"
	}
	if skipCredit {
		row.Variant.Credit = "skip"
	}
}
