package p2p

import (
	"fmt"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/stats"
)

// ManySenders is bw in a pattern: Pairs, Ring or Incast. It is a kernel.Benchmark.
//
// If each sender had a fixed amount to send, a slow one would finish alone, and faster for it. So all keep sending
// through one interval. Rank 0 starts it, and ends it when every sender has landed the round's iterations. Each
// then says how much it had landed by that time.
type ManySenders struct{ Flows }

// rampOf is the start of an interval, which does not count: queues fill, and the first news of a landing is on its way.
func rampOf(interval time.Duration) time.Duration { return interval / 4 }

// NewManySenders leaves out the streams within a host if any other crosses a link, since they would be most of the total.
func NewManySenders(spec Spec, pattern Pattern, hosts []string) ManySenders {
	m := ManySenders{Flows{Spec: spec, Pattern: pattern, Ranks: len(hosts), Hosts: hosts}}
	if m.senders() == nil {
		m.Hosts = nil
	}
	return m
}

func (m ManySenders) senders() (all []results.Sender) {
	for rank := range m.Ranks {
		if slices.ContainsFunc([]int{0, (rank + 1) % m.Ranks, rank + m.Ranks/2, rank - m.Ranks/2}, func(target int) bool {
			return target >= 0 && target < m.Ranks && m.sends(rank, target)
		}) {
			all = append(all, results.Sender{Rank: rank})
		}
	}
	return all
}

// These words follow the buffers of the first lane, and serve all of a rank's lanes. Rank 0 has the last three for each
// rank, since a NIC's add need not be atomic against that of a rank on the same host.
const (
	intervalWord = 0                  // on a sender: 1 from the start, and from the end 1 more than the length in ns
	enoughWord   = signalSpacing      // lanes that have landed the round's iterations
	reportsWord  = signalSpacing + 8  // lanes that have added to the amount
	amountWord   = signalSpacing + 16 // what the rank landed, in parts of a chunk
	bytesPerRank = 24

	partsOfAChunk = 1 << 16
)

func (m ManySenders) wordsBytes() int { return signalSpacing + bytesPerRank*m.Ranks }

// Needs implements kernel.Benchmark.
func (m ManySenders) Needs(size int) kernel.Needs {
	needs := m.Flows.Needs(size)
	needs.WindowBytes += m.wordsBytes()
	return needs
}

// Describe implements kernel.Benchmark.
func (m ManySenders) Describe(lane kernel.Lane, size int) kernel.Description {
	senders := m.senders()
	d := m.DescribeWith(size, lane.Effects())
	d.Row.Options.Traffic, d.Row.Senders = string(m.Pattern), senders
	d.Messages *= len(senders)
	d.Sampling = kernel.Rounds
	d.Complete = func(row *results.Row, landed []float64) { row.Senders = withShares(senders, landed) }
	return d
}

// withShares gives senders their shares of what landed.
func withShares(senders []results.Sender, landed []float64) []results.Sender {
	senders, total := slices.Clone(senders), floats.Sum(landed)
	var usual float64
	if len(landed) > 1 {
		usual = stats.Median(slices.Sorted(slices.Values(landed))[1:]) // of the others, for any sender in the lower half
	}
	for i, amount := range landed {
		senders[i].Share, senders[i].Starved = amount/total, amount < usual/2
	}
	return senders
}

// Kernel implements kernel.Benchmark.
func (m ManySenders) Kernel(lane kernel.Lane, size int) kernel.Kernel {
	senders := m.senders()
	return &manySenders{Stream: m.Stream(lane, size), senders: senders, words: m.buffersBytes(size), wordsBytes: m.wordsBytes(),
		leads: lane.Rank == 0 && lane.Offset == 0, amounts: make([]float64, len(senders))}
}

type manySenders struct {
	*Stream
	senders           []results.Sender
	words, wordsBytes int // their offset and length
	leads             bool

	began    time.Time
	enough   int // so many of the first senders have landed the round's iterations
	landings landings
	amounts  []float64 // by sender
}

func (k *manySenders) word(offset int) gin.Address { return k.Window.At(k.words + offset) }

func (k *manySenders) wordOf(rank, offset int) gin.Address { return k.word(offset + bytesPerRank*rank) }

// awaitAll returns once every lane of every sender has raised a word.
func (k *manySenders) awaitAll(offset int) error {
	for _, sender := range k.senders {
		if err := k.Context.WaitSignal(k.wordOf(sender.Rank, offset), uint64(k.Config.Contexts)); err != nil {
			return err
		}
	}
	return nil
}

func (k *manySenders) Prepare(round kernel.Round) error {
	if k.Offset == 0 {
		clear(k.Window.Bytes()[k.words:][:k.wordsBytes])
	}
	return k.Stream.Prepare(round)
}

func (k *manySenders) Run(round kernel.Round, laps *kernel.Laps) (err error) {
	var interval time.Duration
	k.began, k.enough = time.Now(), 0
	if k.leads {
		err = k.tellSenders(1)
	}
	switch {
	case err != nil:
	case k.Sends():
		interval, err = k.send(round)
	case k.leads:
		if err = k.awaitAll(enoughWord); err == nil {
			interval = time.Since(k.began)
			err = k.tellSenders(uint64(interval))
		}
	}
	if err != nil || !k.leads {
		return err
	}
	return k.collect(interval, laps)
}

func (k *manySenders) tellSenders(amount uint64) error {
	for _, sender := range k.senders {
		if err := k.tell(sender.Rank, k.word(intervalWord), amount); err != nil {
			return err
		}
	}
	return nil
}

func (k *manySenders) send(round kernel.Round) (interval time.Duration, err error) {
	if err := k.Context.WaitSignal(k.word(intervalWord), 1); err != nil {
		return 0, err
	}
	began, enough := time.Now(), time.Duration(0)
	k.landings.reset()
	for interval == 0 {
		if err := k.Step(); err != nil {
			return 0, err
		}
		now := time.Since(began)
		k.landings.add(now, k.landed)
		if enough == 0 && k.Steady() && int(k.landed)*k.perChunk >= round.Iterations {
			enough, err = now, k.tell(0, k.wordOf(k.Rank, enoughWord), 1)
		} else if k.posted%256 == 0 { // no post or wait of the direct engine would notice
			if err = k.Job.Err(); enough > 0 && k.Job.Timeout() > 0 && now-enough > k.Job.Timeout() {
				err = fmt.Errorf("%w for %v waiting for the other senders", gin.ErrTimeout, k.Job.Timeout())
			}
		}
		if err == nil {
			interval, err = k.ended()
		}
		if err != nil {
			return 0, err
		}
		if k.Yield {
			sys.Yield()
		}
	}
	chunks := k.landings.by(interval) - k.landings.by(rampOf(interval))
	if err := k.finish(); err != nil {
		return 0, err
	}
	if err := k.tell(0, k.wordOf(k.Rank, amountWord), uint64(max(1, chunks*partsOfAChunk))); err != nil {
		return 0, err
	}
	return interval, k.Context.Signal(&gin.Op{Peer: 0, Signal: gin.Inc(k.wordOf(k.Rank, reportsWord)), Flags: gin.Strong})
}

// ended gives the interval's length, or 0 while it lasts.
func (k *manySenders) ended() (time.Duration, error) {
	if !k.leads {
		word, err := k.Context.ReadSignal(k.word(intervalWord))
		return time.Duration(word - 1), err
	}
	for ; k.enough < len(k.senders); k.enough++ {
		if lanes, err := k.Context.ReadSignal(k.wordOf(k.senders[k.enough].Rank, enoughWord)); err != nil || lanes < uint64(k.Config.Contexts) {
			return 0, err
		}
	}
	interval := time.Since(k.began)
	return interval, k.tellSenders(uint64(interval))
}

// collect gives the round the iterations of the mean lane, and the time that they took.
func (k *manySenders) collect(interval time.Duration, laps *kernel.Laps) error {
	if err := k.awaitAll(reportsWord); err != nil {
		return err
	}
	total := 0.0
	for i, sender := range k.senders {
		k.amounts[i] = float64(*sys.Word(k.Window.Bytes(), k.words+amountWord+bytesPerRank*sender.Rank)) / partsOfAChunk * float64(k.perChunk)
		total += k.amounts[i]
	}
	mean := max(1, total/float64(len(k.senders)*k.Config.Contexts))
	laps.MarkAt(0)
	laps.MarkAt(int64(float64(interval-rampOf(interval)) * math.Round(mean) / mean / k.Clock.NsPerTick))
	laps.Iterations, laps.Tally, laps.Length = int(math.Round(mean)), k.amounts, time.Since(k.began)
	return nil
}

// landings has times at which a sender heard that more had landed: the latest, and others spread over the round.
type landings struct {
	room [256]landing
	kept []landing
	gap  time.Duration
}

type landing struct {
	at     time.Duration
	chunks uint64
}

func (l *landings) reset() { l.room[0], l.kept, l.gap = landing{}, l.room[:1], 0 }

func (l *landings) add(at time.Duration, chunks uint64) {
	last := len(l.kept) - 1
	switch {
	case chunks == l.kept[last].chunks:
		return
	case last > 0 && l.kept[last].at-l.kept[last-1].at < l.gap:
		l.kept = l.kept[:last]
	case len(l.kept) == len(l.room):
		l.kept, l.gap = l.kept[:len(l.room)/2], 2*at/time.Duration(len(l.room))
		for i := range l.kept {
			l.kept[i] = l.room[2*i]
		}
	}
	l.kept = append(l.kept, landing{at, chunks})
}

// by gives the chunks that had landed by a time. One that was then on its way counts in part, or a sender
// of a few large ones would seem slower than it is.
func (l *landings) by(at time.Duration) float64 {
	next := slices.IndexFunc(l.kept, func(one landing) bool { return one.at > at })
	if next < 0 {
		return float64(l.kept[len(l.kept)-1].chunks)
	}
	before, after := l.kept[next-1], l.kept[next]
	return float64(before.chunks) + float64(after.chunks-before.chunks)*float64(at-before.at)/float64(after.at-before.at)
}
