package pairs

import (
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/internal/transport/portstats"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/stats"
	"github.com/ginbench/ginbench/transport"
)

// Probe is one rank's means of measuring its link to another. It never uses a barrier, which a dead
// link would stop for everyone.
type Probe struct {
	Job      fabric.Job
	Domain   fabric.Domain
	Clock    sys.Clock
	Bytes    int // of a put
	MaxTrips int
	Timeout  time.Duration
	Yield    bool
	Watch    *portstats.Watch // or nil

	job     *probeJob
	comm    *gin.Comm
	context *gin.Context
	window  *gin.Window
	gpu     *GPU          // or nil
	device  *gin.Window   // nil unless the transport has registered the GPU's buffer
	stall   time.Duration // the longest of the latest measurement
}

// probeJob is the job with a shorter timeout, and a failure of its own by which to abandon a communicator.
type probeJob struct {
	fabric.Job
	timeout   time.Duration
	abandoned atomic.Bool
}

var errAbandoned = errors.New("the communicator has been abandoned")

func (j *probeJob) Timeout() time.Duration { return j.timeout }

func (j *probeJob) Err() error {
	if j.abandoned.Load() {
		return errAbandoned
	}
	return j.Job.Err()
}

const (
	pingSignal = iota
	countSignal
	sentSignal
	landedSignal
	signalCount

	untimedTrips = 4
	minTrips     = 10
	maxPuts      = 256
	// Each of a pair's three measurements takes about this long.
	budget = 8 * time.Millisecond
	// A ping-pong or a stream that has taken this long ends early, since the other ranks are waiting.
	overdue = 5 * budget
	// A stream has a second burst even so, unless one put takes this long.
	slowPut = 250 * time.Millisecond
)

func (p *Probe) stride() int { return (p.Bytes + 63) &^ 63 }

// Open is collective. Called again, it drops the communicator whatever its state, since a transport
// stays stuck behind a pair that has failed.
func (p *Probe) Open() (err error) {
	p.Close()
	p.job = &probeJob{Job: p.Job, timeout: p.Timeout}
	config := gin.Config{Signals: signalCount, ArenaBytes: 2 * p.stride(), Yield: p.Yield}
	if p.comm, err = gin.Open((*transport.Domain)(fabric.NewHandle(p.job, withDeviceNetwork(p.Domain))), config); err != nil {
		return err
	}
	p.context = p.comm.Context(0)
	if p.window, err = p.comm.Allocate(2 * p.stride()); err != nil || p.device == nil {
		return err
	}
	return p.registerGPU()
}

// Close waits for nobody. No rank may still be measuring.
func (p *Probe) Close() {
	if p.comm != nil {
		p.job.abandoned.Store(true)
		_ = p.comm.Close() // whose errors are those of a pair that is known to have failed
	}
	p.comm = nil
}

// Drive keeps the transport moving, for a peer whose last operation still needs that.
func (p *Probe) Drive() bool {
	_, _ = p.context.ReadSignal(p.context.SignalAt(pingSignal)) // a failure stays with the queue for its next user
	return false
}

// Measure takes this rank's side of a pair, at the same time as the other. The lower rank's reading has
// the latency, and each has the rate of what it sent.
func (p *Probe) Measure(pair Pair, number uint64) (r Reading) {
	leads := p.Job.Rank() == pair[0]
	peer := pair[0] + pair[1] - p.Job.Rank()
	pattern := kernel.NewPattern(peer, 0, number)
	kernel.NewPattern(p.Job.Rank(), 0, number).Fill(p.window.Bytes()[:p.stride()])
	pattern.Poison().Fill(p.window.Bytes()[p.stride():])
	path, across := p.pathTo(peer), p.Job.Host(peer) != p.Job.Host(p.Job.Rank())
	var err error
	r.OnGPU, p.stall = path.onGPU, 0
	if r.OnGPU {
		err = p.gpu.Write(p.Job.Rank(), 0, p.window.Bytes())
	}
	if across {
		p.Watch.Start()
	}
	if err == nil {
		err = p.pingPong(peer, leads, &r)
	}
	for _, sends := range []bool{leads, !leads} {
		if err == nil && sends {
			r.BytesPerS, err = p.stream(peer, path)
		} else if err == nil {
			err = p.sink(peer)
		}
	}
	if err == nil {
		err = p.context.Flush()
	}
	if across {
		var counted portstats.Reading
		fabric.DriveDuring(func() { counted = p.Watch.Stop() }, p.Drive)
		r.Counters, r.Blind = counted.Moved, counted.Blind
	}
	if err == nil && r.OnGPU {
		err = p.gpu.Read(p.Job.Rank(), p.stride(), p.window.Bytes()[p.stride():])
	}
	if err == nil {
		var mismatch kernel.Mismatch
		mismatch.Check(pattern, p.window.Bytes()[p.stride():], 0, p.Bytes)
		err, r.WrongData = mismatch.Err(), mismatch.Count > 0
	}
	for signal := range signalCount { // all that were sent have been waited for
		_ = p.context.ResetSignal(p.context.SignalAt(signal))
	}
	if err != nil {
		return Reading{Failure: fmt.Sprintf("rank %d: %v", p.Job.Rank(), err), WrongData: r.WrongData, OnGPU: r.OnGPU, Counters: r.Counters}
	}
	r.Stall = p.stall
	return r
}

func (p *Probe) signal(peer, signal int, amount uint64) error {
	return p.context.Signal(&gin.Op{Peer: peer, Signal: gin.Add(p.context.SignalAt(signal), amount), Flags: gin.Strong})
}

func (p *Probe) await(signal, count int) error {
	return p.context.WaitSignal(p.context.SignalAt(signal), uint64(count))
}

// trips makes the round trips after those done, and returns how long each took, in nanoseconds.
func (p *Probe) trips(peer int, leads bool, done, count int) (took []float64, err error) {
	op := &gin.Op{Peer: peer, Signal: gin.Inc(p.context.SignalAt(pingSignal))}
	ticks := make([]int64, count+1)
	ticks[0] = sys.Ticks()
	end := ticks[0] + int64(float64(overdue)/p.Clock.NsPerTick)
	for trip := 1; trip <= count && err == nil; trip++ {
		if leads && done > 0 && trip > minTrips && ticks[trip-1] > end { // the peer answers the rest at once
			if err = p.signal(peer, pingSignal, uint64(count-trip+1)); err == nil {
				err = p.await(pingSignal, done+count)
			}
			count = trip - 1
			break
		}
		if leads {
			err = p.context.Signal(op)
		}
		if err == nil {
			err = p.await(pingSignal, done+trip)
		}
		if err == nil && !leads {
			err = p.context.Signal(op)
		}
		ticks[trip] = sys.Ticks()
	}
	for trip := range count {
		took = append(took, float64(ticks[trip+1]-ticks[trip])*p.Clock.NsPerTick)
		p.stall = max(p.stall, time.Duration(took[trip]))
	}
	return took, err
}

// pingPong lets the first trips, which also connect the two, decide how many fit in the budget.
func (p *Probe) pingPong(peer int, leads bool, r *Reading) error {
	first, err := p.trips(peer, leads, 0, untimedTrips)
	if err != nil {
		return err
	}
	count := uint64(min(p.MaxTrips, max(minTrips, int(float64(budget)/max(first[untimedTrips-1], 1)))))
	if leads {
		err = p.signal(peer, countSignal, count)
	} else if err = p.await(countSignal, 1); err == nil {
		count, err = p.context.ReadSignal(p.context.SignalAt(countSignal))
	}
	if err != nil {
		return err
	}
	took, err := p.trips(peer, leads, untimedTrips, int(count))
	for i := range took {
		took[i] = max(took[i], p.Clock.ResolutionNs, 1) / 2e3
	}
	var samples stats.Distribution
	samples.Add(took)
	summary := samples.Summary()
	r.Iterations, r.Latency = summary.Count, results.Times{Mean: &summary.Mean, Min: &summary.Min, Median: &summary.Median, Max: &summary.Max}
	if !math.IsNaN(summary.P99) {
		r.Latency.P99 = &summary.P99
	}
	return err
}

// bursts is how many a stream has. Each sets the length of the next, and the best counts.
const bursts = 5

// stream times each burst of puts until the peer has its last byte.
func (p *Probe) stream(peer int, path path) (bytesPerS float64, err error) {
	var spent, bytes float64
	defer func() { p.stall = max(p.stall, time.Duration(spent-bytes/max(bytesPerS, 1)*1e9)) }()
	for burst, puts := 1, 1; burst <= bursts && err == nil; burst++ {
		began := sys.Ticks()
		for i := 0; i < puts && err == nil; i++ {
			err = path.put()
		}
		if err == nil {
			err = path.drain()
		}
		if err == nil {
			err = p.signal(peer, sentSignal, 1)
		}
		if err == nil {
			err = p.await(landedSignal, burst)
		}
		each := max(float64(sys.Ticks()-began)*p.Clock.NsPerTick, 1) / float64(puts)
		spent, bytes = spent+each*float64(puts), bytes+float64(puts*p.Bytes)
		if err == nil && (each > float64(slowPut) || burst > 1 && spent > float64(overdue)) { // the remaining bursts are empty
			if err = p.signal(peer, sentSignal, uint64(bursts-burst)); err == nil {
				err = p.await(landedSignal, bursts)
			}
			return max(bytesPerS, float64(p.Bytes)/each*1e9), err
		}
		bytesPerS, puts = max(bytesPerS, float64(p.Bytes)/each*1e9), min(maxPuts, 1+int(float64(budget)/3/each))
	}
	return bytesPerS, err
}

func (p *Probe) sink(peer int) (err error) {
	for burst := 1; burst <= bursts && err == nil; burst++ {
		if err = p.await(sentSignal, burst); err == nil {
			err = p.signal(peer, landedSignal, 1)
		}
	}
	return err
}

// Join makes one reading of the two sides of a pair.
func Join(lower, higher Reading) Reading {
	counted := func(r Reading) portstats.Reading {
		return portstats.Reading{Moved: r.Counters, Unread: r.Counters == nil, Blind: r.Blind}
	}
	both := portstats.Join(counted(lower), counted(higher))
	lower.Counters, higher.Counters, lower.Blind = both.Moved, both.Moved, both.Blind
	if higher.WrongData || lower.Failure == "" && higher.Failure != "" {
		return higher
	}
	lower.BytesPerS, lower.Stall = min(lower.BytesPerS, higher.BytesPerS), max(lower.Stall, higher.Stall)
	return lower
}
