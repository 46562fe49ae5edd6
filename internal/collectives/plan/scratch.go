package plan

// A port joins each rank to at most one that it sends to and one that it hears from, and has these
// signals. So every signal has one writer, and all ranks know where a port is in each other's windows.
const (
	firstSlot = iota // a message is in the first slot
	_                // or in the second
	freed            // the receiver has emptied a slot
	ready            // the receiver's buffer may be written, or it has finished reading the sender's
	delivered        // it has been written, or the sender's may be read
	signalsPerPort
)

const (
	signalSpacing = 128 // CPUs fetch cache lines in pairs
	// A message this short lies just behind its signal, so that both cross between cores together.
	inlineOffset = 16
	inlineBytes  = signalSpacing - inlineOffset

	smallestSlot  = 1 << 10
	sliceMultiple = 16
)

// scratch is the start of the window: the ports, and then a work area for ranks that pass data on.
// The ports after the slotted ones carry only signals.
type scratch struct {
	ports, slottedPorts, slotBytes, workBytes int
	// creditBatch ports in a row serve as one with more slots, which has the other signals of the first.
	creditBatch int
}

func newScratch(s Spec) (c scratch) {
	if s.Algorithm == Relay {
		return s.relayScratch()
	}
	r, t, whole := s.implementation(), s.tuning(), roundUp(s.ArrayBytes(), signalSpacing)
	if s.Algorithm == TwoLevel {
		h := s.Hosts
		c.slottedPorts = s.onOneRail(h).implementation().ports(len(h.members)) * h.pairings()
		c.ports = h.most - 1
	} else {
		c.slottedPorts = r.ports(s.Ranks)
	}
	c.creditBatch = 1
	if s.Kind.Rooted() && whole <= s.eagerBytes() {
		for c.creditBatch < t.creditBatch && 4*c.creditBatch*c.slottedPorts*max(whole, smallestSlot) <= t.slotBudget {
			c.creditBatch *= 2
		}
	}
	c.slottedPorts *= c.creditBatch
	c.ports += c.slottedPorts
	share := t.slotBudget / 2 / max(c.slottedPorts, 1) / signalSpacing * signalSpacing
	largest := t.largestSlot
	if r.needs&largeSlots != 0 {
		largest *= 4
	}
	c.slotBytes = max(min(whole, max(share, smallestSlot), largest), signalSpacing)
	if r.needs&workArea != 0 {
		c.workBytes = max(min(roundUp(s.BlockBytes(), signalSpacing)*s.blocks(), t.largestWork), signalSpacing*s.Ranks)
	}
	return c
}

func (c scratch) work() int  { return c.signalOffset(c.ports * signalsPerPort) }
func (c scratch) bytes() int { return c.work() + c.workBytes }

// signalOffset puts each slot behind its signal, and the other signals after both.
func (c scratch) signalOffset(signal int) int {
	slotsBefore := 2*(signal/signalsPerPort) + min(signal%signalsPerPort, freed)
	return signal*signalSpacing + min(slotsBefore, 2*c.slottedPorts)*c.slotBytes
}

func (c scratch) slotOffset(signal, bytes int) int {
	if bytes <= inlineBytes {
		return c.signalOffset(signal) + inlineOffset
	}
	return c.signalOffset(signal) + signalSpacing
}
