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
type ManySenders struct {
	Flows
	HostOf func(rank int) string
}

// rampOf is the start of an interval, which does not count: queues fill, and the first news of a landing is on its way.
func rampOf(interval time.Duration) time.Duration { return interval / 4 }

// Senders lists them, and says of each whether its stream stays within a host.
func (m ManySenders) Senders() (all []results.Sender, local []bool) {
	for rank := range m.Ranks {
		for _, target := range []int{0, (rank + 1) % m.Ranks, rank + m.Ranks/2, rank - m.Ranks/2} {
			if target >= 0 && target < m.Ranks && m.sends(rank, target) {
				all, local = append(all, results.Sender{Rank: rank}), append(local, m.HostOf(rank) == m.HostOf(target))
				break
			}
		}
	}
	return all, local
}

// These words follow the buffers of the first lane, and serve all of a rank's lanes.
const (
	intervalWord = iota * signalSpacing // on a sender: 1 from the start, and from the end 1 more than the length in ns
	enoughWord                          // on rank 0: lanes that have landed the round's iterations
	reportsWord                         // on rank 0: lanes that have added to their rank's amount
	amountWords                         // on rank 0: for each rank, what it landed, in parts of a chunk

	partsOfAChunk = 1 << 16
)

// Needs implements kernel.Benchmark.
func (m ManySenders) Needs(size int) kernel.Needs {
	needs := m.Flows.Needs(size)
	needs.WindowBytes += amountWords + 8*m.Ranks
	return needs
}

// Describe implements kernel.Benchmark.
func (m ManySenders) Describe(lane kernel.Lane, size int) kernel.Description {
	senders, local := m.Senders()
	d := m.DescribeWith(size, lane.Effects())
	d.Row.Options.Traffic, d.Row.Senders = string(m.Pattern), senders
	d.Messages *= len(senders)
	d.Sampling = kernel.Rounds
	d.Complete = func(row *results.Row, landed []float64) { row.Senders = withShares(senders, local, landed) }
	return d
}

// withShares gives senders their shares of what landed. Streams within a host and across hosts are judged
// separately, or every one that crosses a link would seem starved.
func withShares(senders []results.Sender, local []bool, landed []float64) []results.Sender {
	senders, total := slices.Clone(senders), floats.Sum(landed)
	for _, withinHost := range []bool{false, true} {
		var amounts []float64
		for i, amount := range landed {
			if local[i] == withinHost {
				amounts = append(amounts, amount)
			}
		}
		slices.Sort(amounts)
		var usual float64
		if len(amounts) > 1 {
			usual = stats.Median(amounts[1:]) // of the others, for any sender in the lower half
		}
		for i, amount := range landed {
			if local[i] == withinHost {
				senders[i].Share, senders[i].Starved = amount/total, amount < usual/2
			}
		}
	}
	return senders
}

// Kernel implements kernel.Benchmark.
func (m ManySenders) Kernel(lane kernel.Lane, size int) kernel.Kernel {
	k := &manySenders{Stream: m.Stream(lane, size), words: m.buffersBytes(size), leads: lane.Rank == 0 && lane.Offset == 0}
	k.senders, _ = m.Senders()
	k.lanes, k.amounts = uint64(len(k.senders)*m.Config.Contexts), make([]float64, len(k.senders))
	return k
}

type manySenders struct {
	*Stream
	senders []results.Sender
	lanes   uint64 // of all senders
	words   int    // their offset
	leads   bool

	began    time.Time
	landings landings
	amounts  []float64 // by sender
}

func (k *manySenders) word(offset int) gin.Address { return k.Window.At(k.words + offset) }

func (k *manySenders) Prepare(round kernel.Round) error {
	if k.Offset == 0 {
		clear(k.Window.Bytes()[k.words:][:amountWords+8*k.Ranks])
	}
	return k.Stream.Prepare(round)
}

func (k *manySenders) Run(round kernel.Round, laps *kernel.Laps) (err error) {
	var interval time.Duration
	k.began = time.Now()
	if k.leads {
		err = k.tellSenders(1)
	}
	switch {
	case err != nil:
	case k.Sends():
		interval, err = k.send(round)
	case k.leads:
		if err = k.Context.WaitSignal(k.word(enoughWord), k.lanes); err == nil {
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
			enough, err = now, k.tell(0, k.word(enoughWord), 1)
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
	if err := k.tell(0, k.word(amountWords+8*k.Rank), uint64(max(1, chunks*partsOfAChunk))); err != nil {
		return 0, err
	}
	return interval, k.Context.Signal(&gin.Op{Peer: 0, Signal: gin.Inc(k.word(reportsWord)), Flags: gin.Strong})
}

// ended gives the interval's length, or 0 while it lasts.
func (k *manySenders) ended() (time.Duration, error) {
	if !k.leads {
		word, err := k.Context.ReadSignal(k.word(intervalWord))
		return time.Duration(word - 1), err
	}
	if done, err := k.Context.ReadSignal(k.word(enoughWord)); err != nil || done < k.lanes {
		return 0, err
	}
	interval := time.Since(k.began)
	return interval, k.tellSenders(uint64(interval))
}

// collect gives the round the iterations of the mean lane, and the time that they took.
func (k *manySenders) collect(interval time.Duration, laps *kernel.Laps) error {
	if err := k.Context.WaitSignal(k.word(reportsWord), k.lanes); err != nil {
		return err
	}
	total := 0.0
	for i, sender := range k.senders {
		k.amounts[i] = float64(*sys.Word(k.Window.Bytes(), k.words+amountWords+8*sender.Rank)) / partsOfAChunk * float64(k.perChunk)
		total += k.amounts[i]
	}
	mean := max(1, total/float64(k.lanes))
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
