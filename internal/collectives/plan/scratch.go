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

	slotBudget    = 4 << 20 // for all ports, unless that would make slots smaller than the smallest
	smallestSlot  = 1 << 10
	largestSlot   = 256 << 10
	largestWork   = 2 << 20
	sliceMultiple = 16
)

// scratch is the start of the window: the ports, and then a work area for ranks that pass data on.
type scratch struct{ ports, slotBytes, workBytes int }

func newScratch(s Spec) scratch {
	r, whole := s.implementation(), roundUp(s.ArrayBytes(), signalSpacing)
	c := scratch{ports: r.ports(s.Ranks)}
	share := slotBudget / 2 / max(c.ports, 1) / signalSpacing * signalSpacing
	largest := largestSlot
	if r.needs&largeSlots != 0 {
		largest *= 4
	}
	c.slotBytes = max(min(whole, max(share, smallestSlot), largest), signalSpacing)
	if r.needs&workArea != 0 {
		c.workBytes = max(min(roundUp(s.BlockBytes(), signalSpacing)*s.blocks(), largestWork), signalSpacing*s.Ranks)
	}
	return c
}

func (c scratch) portBytes() int { return signalsPerPort*signalSpacing + 2*c.slotBytes }
func (c scratch) work() int      { return c.ports * c.portBytes() }
func (c scratch) bytes() int     { return c.work() + c.workBytes }

// signalOffset puts each slot behind its signal, and the other signals after both.
func (c scratch) signalOffset(signal int) int {
	port, role := signal/signalsPerPort, signal%signalsPerPort
	return port*c.portBytes() + role*signalSpacing + min(role, freed)*c.slotBytes
}

func (c scratch) slotOffset(signal, bytes int) int {
	if bytes <= inlineBytes {
		return c.signalOffset(signal) + inlineOffset
	}
	return c.signalOffset(signal) + signalSpacing
}
