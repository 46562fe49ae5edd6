package plan

const (
	SignalsPerPort = signalsPerPort
	Freed          = freed
	Ready          = ready
)

// BetweenHosts lists the flat algorithms that TwoLevel may run.
func BetweenHosts(k Kind) []Algorithm { return k.descriptor().betweenHosts }

// Miniature scales the tuning down, so that a few KiB take the paths of a long array.
func Miniature(s Spec) Spec {
	t := *s.tuning()
	t.eagerIfMapped, t.eagerOtherwise, t.largestSlot, t.largestWork, t.pipeline, t.railShare = 64, 128, 256, 1024, 512, 8
	t.eagerFromRoot, t.creditBatch = 96, min(t.creditBatch, 4)
	s.testTuning = &t
	return s
}
