package kernel

import (
	"time"

	"github.com/ginbench/ginbench/internal/sys"
)

// Laps collects clock readings: one at the start and one after each batch.
type Laps struct {
	ticks      []int64
	count      int
	waited     int64
	timesWaits bool

	// Tracks takes the place of Mark in a kernel that reads the clock elsewhere. A track is the marks of
	// one thread or GPU block, and all count from one origin.
	Tracks [][]int64
	// OuterNs is the length of the whole round by a second clock, as a check on the first.
	OuterNs float64
	// Length is how long the round really took, if the marks leave part of it out. The next is then sized by this.
	Length time.Duration
	// Tally is the kernel's own counts. The harness adds them up over the timed rounds, for Description.Complete.
	Tally []float64
	// Iterations is how many were timed, if the kernel did more than the round asked for.
	Iterations int
	Load       Load
}

// Load is the traffic that other ranks sent during a round. Each sender gives its Bytes, and rank 0 gives the Time.
type Load struct {
	Bytes int64
	Time  time.Duration
}

// Add takes in another round's, or another rank's.
func (l *Load) Add(more Load) { l.Bytes, l.Time = l.Bytes+more.Bytes, l.Time+more.Time }

// NewLaps has room for this many batches.
func NewLaps(batches int) *Laps {
	l := &Laps{ticks: make([]int64, batches+1)}
	for i := range l.ticks {
		l.ticks[i] = 1 // so that no page is first touched while the clock runs
	}
	return l
}

// Mark reads the clock.
func (l *Laps) Mark() {
	l.ticks[l.count] = sys.Ticks()
	l.count++
}

// MarkAt is Mark with a reading that the kernel supplies, from which it may have subtracted untimed work.
func (l *Laps) MarkAt(ticks int64) {
	l.ticks[l.count] = ticks
	l.count++
}

// Room is where another loop can put the next marks, after which Took counts them.
func (l *Laps) Room() []int64 { return l.ticks[l.count:] }

// Took counts marks that were put in Room.
func (l *Laps) Took(marks int) { l.count += marks }

// Latest is the last mark.
func (l *Laps) Latest() int64 { return l.ticks[l.count-1] }

// Extend moves the last mark to now.
func (l *Laps) Extend() { l.ticks[l.count-1] = sys.Ticks() }

// AddWaiting counts ticks that this rank has spent waiting for others. A kernel that never calls it has no such figure.
func (l *Laps) AddWaiting(ticks int64) { l.waited, l.timesWaits = l.waited+ticks, true }

// Waiting is the sum of those.
func (l *Laps) Waiting() (ticks int64, known bool) { return l.waited, l.timesWaits }

// Reset forgets the marks.
func (l *Laps) Reset() { *l = Laps{ticks: l.ticks, Tracks: l.Tracks[:0]} }

// Ticks returns the marks.
func (l *Laps) Ticks() []int64 { return l.ticks[:l.count] }
