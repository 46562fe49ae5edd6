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
)

// Kind follows from fields that every release has written, so a stored row has one too.
func (r *Row) Kind() RowKind {
	switch {
	case r.Pair != nil:
		return KindPair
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
