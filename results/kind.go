package results

// RowKind says what was measured, and so which of a row's fields are set.
type RowKind string

// The kinds.
const (
	KindLatency      RowKind = "latency"      // of a message between two ranks
	KindBandwidth    RowKind = "bandwidth"    // of one or more streams
	KindCollective   RowKind = "collective"   // a call that all ranks make
	KindMoE          RowKind = "moe"          // dispatch, combine or both
	KindPair         RowKind = "pair"         // one pair of ranks of ginbench pairs
	KindRegistration RowKind = "registration" // of memory
	KindOwn          RowKind = "own"          // a benchmark written on package bench, as kv is
)

// IterationTime is the metric of a benchmark written on package bench: the time of one iteration of its loop, on the
// slowest rank that times. The row's Algorithm is then its variant, and Options.Traffic its settings.
const IterationTime Metric = "iteration"

// Kind follows from fields that every release has written, so a stored row has one too.
func (r *Row) Kind() RowKind {
	switch {
	case r.Pair != nil:
		return KindPair
	case r.Metric == IterationTime:
		return KindOwn
	case r.Test == "moe":
		return KindMoE
	case r.Metric == CallTime:
		return KindRegistration
	case r.Metric == SlowestRank, r.Metric == MeanOfRanks, r.BusBytesPerS != nil:
		return KindCollective
	case r.Metric == StreamIteration:
		return KindBandwidth
	}
	return KindLatency
}
