package plan

// Action is what a step does.
type Action uint8

// The actions.
const (
	// Put copies Bytes from our offset From to the peer's offset To. A weak signal rides on it,
	// unless Signal is NoSignal.
	Put Action = iota
	// Raise adds 1 to a signal of the peer.
	Raise
	// Wait returns once one of our signals, which the peer raises, has reached its count.
	Wait
	// Flush returns once all that has been posted is locally complete.
	Flush
	// Combine reduces its sources, in order, into every one of its targets. With one source it is a
	// copy. A target is either one of the sources or overlaps none. It names memory of a peer only
	// if Spec.Maps says so.
	Combine
)

// NoSignal is the signal of a step that has none.
const NoSignal = -1

// Step is one step of a plan.
type Step struct {
	Action Action
	Strong bool // of a Raise
	Final  bool // a Combine that takes in the last term, after which an average is divided
	Peer   int32

	// In the cycle of Plan.Calls numbered p from 0, a Wait is for Count + p*Stride, which may be below 0.
	// That is also the count to which a Put or a Raise brings its signal: there is no other writer.
	Signal, Count, Stride int32

	// A Combine's places are Plan.Places[First:], the sources before the targets.
	First            int32
	Sources, Targets uint16

	To, From, Bytes int
}

// Place is an offset in a rank's window.
type Place struct{ Rank, Offset int }

// Plan is what one rank does. All its signals must be 0 before any rank starts its first call.
type Plan struct {
	Layout
	Rank int
	// Calls is a cycle of calls, which differ only in their slots and credits. Its length is a power of two,
	// and 2 on a GPU.
	Calls   [][]Step
	Places  []Place
	scratch scratch
}

// Signals is one more than the highest signal that a step could name.
func (l Layout) Signals() int { return newScratch(l.Spec).ports * signalsPerPort }

// AnnouncesData reports whether a signal says that data has come, rather than that some may be sent.
func AnnouncesData(signal int32) bool {
	role := signal % signalsPerPort
	return role != freed && role != ready
}

// SignalOffset is where in the window a signal is kept.
func (p *Plan) SignalOffset(signal int32) int { return p.scratch.signalOffset(int(signal)) }

// Operands returns the places of a Combine.
func (p *Plan) Operands(step *Step) (sources, targets []Place) {
	places := p.Places[step.First:]
	return places[:step.Sources], places[step.Sources:][:step.Targets]
}

// Plan returns a rank's steps. The spec must have passed Check.
func (l Layout) Plan(rank int) *Plan {
	b := newBuilder(l, rank)
	b.Calls = make([][]Step, 2*b.scratch.creditBatch)
	for call := range b.Calls {
		b.steps, b.unflushed = nil, b.unflushed[:0]
		l.implementation().build(b)
		b.Calls[call] = b.steps
	}
	b.Places = b.places
	b.dropImpliedCredits()
	b.count()
	for call, steps := range b.Calls {
		b.Calls[call] = withFlushes(steps, l.FlushEvery)
	}
	return b.Plan
}

// Totals gives the count of each of this rank's signals once a number of calls are over everywhere.
func (p *Plan) Totals(calls int) []uint64 {
	totals := make([]uint64, p.Signals())
	for call, steps := range p.Calls {
		for _, step := range steps {
			if step.Action == Wait { // even a wait that lags behind is answered by one raise
				totals[step.Signal] += uint64((calls + len(p.Calls) - 1 - call) / len(p.Calls))
			}
		}
	}
	return totals
}
