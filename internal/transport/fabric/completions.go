package fabric

import "math/bits"

// Completions turns completions that come in any order into the count, oldest first, that Poll reports.
type Completions struct {
	done            []bool
	opened, retired Ticket
}

// Ticket numbers an endpoint's operations from 0.
type Ticket uint64

// NewCompletions has room for more than depth operations, so that the one before the oldest keeps its slot.
func NewCompletions(depth int) Completions {
	return Completions{done: make([]bool, 1<<bits.Len(uint(depth)))}
}

// Slot is an index that no other recent operation has.
func (l *Completions) Slot(t Ticket) int { return int(t) & (len(l.done) - 1) }

// Open starts the next operation.
func (l *Completions) Open() Ticket {
	l.done[l.Slot(l.opened)] = false
	l.opened++
	return l.opened - 1
}

// Close marks an operation complete.
func (l *Completions) Close(t Ticket) { l.done[l.Slot(t)] = true }

// Closed reports whether a recent operation is complete.
func (l *Completions) Closed(t Ticket) bool { return l.done[l.Slot(t)] }

// Retire returns how many more operations are now complete along with all before them.
func (l *Completions) Retire() int {
	before := l.retired
	for l.retired < l.opened && l.Closed(l.retired) {
		l.retired++
	}
	return int(l.retired - before)
}
