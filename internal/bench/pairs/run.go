package pairs

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/ginbench/ginbench/internal/bench/hosts"
	"github.com/ginbench/ginbench/internal/results/links"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/internal/transport/portstats"
	"github.com/ginbench/ginbench/results"
)

// Above MaxForAllPairs members, a survey takes a sample of SampledRounds unless it is given a number.
const MaxForAllPairs, SampledRounds = 128, 16

// Between says which ranks are paired.
type Between string

// The choices. The zero value means AllRanks.
const (
	AllRanks Between = "ranks"
	Hosts    Between = "hosts" // only the first rank of each
	Rails    Between = "rails" // across hosts, only the ranks at the same place on theirs
)

// Options say what to measure. They are the same on every rank, but for the limits, which only rank 0 needs.
type Options struct {
	links.Terms
	Between    Between
	Serial     bool
	Rounds     int           // 0 for the default
	Bytes      int           // of a put
	RoundTrips int           // at most
	Timeout    time.Duration // of one pair, and well below the job's
	// New cycles start until Duration has passed. They also start until Search has, unless a faulty host has been found.
	Duration, Search time.Duration
}

// Setup is where one rank measures.
type Setup struct {
	Job       fabric.Job
	Lanes     []fabric.Domain
	Clock     sys.Clock
	CPU       int
	SharesCPU bool
	GPU       *GPU    // on every rank, or nil on all
	Survey    *Survey // needed on rank 0 only. A later run carries it on.
}

// Recorder hears of a survey on rank 0.
type Recorder interface {
	Note(string)
	Warn(string)
	SetSubject(string)
	Progress(share float64)
	// SetPairs replaces all rows of pairs, since one that is measured again changes its own.
	SetPairs([]results.Row, []results.Suspect)
}

// Members lists the ranks that are paired, given the host of each.
func (o Options) Members(hosts []string) (members []int) {
	seen := map[string]bool{}
	for rank, host := range hosts {
		if o.Between != Hosts || !seen[host] {
			members = append(members, rank)
		}
		seen[host] = true
	}
	return members
}

// Run measures the pairs, and pins the calling thread to do so. It is collective.
func Run(setup Setup, options Options, recorder Recorder) (err error) {
	d := &driver{Setup: setup, Options: options}
	for _, domain := range setup.Lanes {
		d.probes = append(d.probes, &Probe{Job: setup.Job, Domain: domain, Clock: setup.Clock, Bytes: options.Bytes, MaxTrips: options.RoundTrips,
			Timeout: options.Timeout, Watch: portstats.Of(setup.Job, domain).WithSpurious()})
	}
	if err := d.pin(); err != nil {
		return err
	}
	if err := d.open(recorder); err != nil {
		return err
	}
	if d.Job.Rank() == 0 {
		err = d.lead(recorder)
	} else {
		err = d.follow()
	}
	if err != nil { // a peer may still be measuring
		return err
	}
	for _, probe := range d.probes {
		probe.Close()
	}
	if d.GPU != nil {
		return d.GPU.UnmapWindows()
	}
	return nil
}

// driver is one rank's part in a survey.
type driver struct {
	Setup
	Options
	probes []*Probe  // by lane
	cpus   []sys.CPU // to move between, where ranks share them
	steps  uint64
}

// step is what rank 0 has all ranks do next. With no routes it ends the survey.
type step struct {
	Routes []Route
	Reopen []int // the lanes on which a pair has failed since the last step
}

func (d *driver) pin() error {
	oversubscribed, err := fabric.AllReduce(d.Job, d.SharesCPU, func(all []bool) bool { return slices.Contains(all, true) })
	if err != nil {
		return err
	} else if !oversubscribed {
		return sys.Pin(d.CPU)
	}
	// A rank with a CPU of its own must move too, or its partner could land on that.
	d.cpus, err = sys.AllowedCPUs()
	for _, probe := range d.probes {
		probe.Yield = d.SharesCPU && len(d.cpus) < 2
	}
	return err
}

func (d *driver) open(recorder Recorder) error {
	first := d.probes[0]
	if err := first.Open(); err != nil {
		return err
	}
	if d.GPU != nil {
		caveats, err := first.useGPU(d.GPU, d.Members(hosts.Names(d.Job)))
		if err != nil {
			return err
		}
		for _, caveat := range caveats {
			recorder.Warn(fmt.Sprint("pairs use host memory ", caveat))
		}
	}
	for _, probe := range d.probes[1:] {
		probe.gpu, probe.device = first.gpu, first.device // so that it registers the buffer too, if the first could
		if err := probe.Open(); err != nil {
			return err
		}
	}
	return nil
}

func (d *driver) drive() bool {
	for _, probe := range d.probes {
		probe.Drive()
	}
	return false
}

// take broadcasts rank 0's step, carries it out, and gives rank 0 each rank's reading.
func (d *driver) take(s step) (_ step, readings []*Reading, err error) {
	fabric.DriveDuring(func() { s, err = fabric.Broadcast(d.Job, s) }, d.drive)
	if err != nil || s.Routes == nil {
		return s, nil, err
	}
	for _, lane := range s.Reopen {
		if err := d.probes[lane].Open(); err != nil {
			return s, nil, err
		}
	}
	d.steps++
	var own *Reading
	for _, route := range s.Routes {
		side := slices.Index(route.Pair[:], d.Job.Rank())
		if side < 0 {
			continue
		}
		if d.cpus != nil { // so that the two do not take turns on one
			if err := sys.Pin(d.cpus[side*(len(d.cpus)-1)].ID); err != nil {
				return s, nil, err
			}
		}
		reading := d.probes[route.Lane].Measure(route.Pair, d.steps)
		own = &reading
	}
	if err := d.Job.Err(); err != nil {
		return s, nil, err
	}
	fabric.DriveDuring(func() { readings, err = fabric.Gather(d.Job, own) }, d.drive)
	return s, readings, err
}

func (d *driver) follow() error {
	for {
		if s, _, err := d.take(step{}); err != nil || s.Routes == nil {
			return err
		}
	}
}

func (d *driver) plan(recorder Recorder) {
	s := d.Survey
	s.Terms, s.Serial = d.Terms, d.Serial || slices.ContainsFunc(s.Ranks, func(rank results.Rank) bool { return rank.Yields })
	if s.Serial && !d.Serial {
		recorder.Note("ranks share CPUs, so pairs are measured one at a time")
	}
	rounds, sampled := d.Schedule(hosts.Names(d.Job), s.UnusedRails, uint64(os.Getpid()))
	if sampled {
		recorder.Note(fmt.Sprintf("each rank is paired with %d others, which finds a slow rank or host but not every slow link; see --rounds", SampledRounds))
	}
	_, partlyMapped := d.Lanes[0].(fabric.PartlyMapped)
	s.sharedMemory = partlyMapped || d.Lanes[0].Traits().Mapped
	s.plan(rounds, results.Row{Test: "pairs", Op: "signal", Transport: d.Lanes[0].Traits().Name, Metric: results.HalfRoundTrip,
		Options: results.Options{StreamBytes: int64(d.Bytes)}})
}

func (d *driver) lead(recorder Recorder) error {
	s, began := d.Survey, time.Now()
	s.resumed = began
	if s.links == nil {
		d.plan(recorder)
	}
	var reopen []int
	done, recorded := 0, 0
	s.measure = func(routes []Route) (readings []Reading, err error) {
		if s.cycles == 0 && done > recorded+recorded/8 { // so that an interrupted survey keeps most of its pairs
			recorder.SetPairs(s.rows(), nil)
			recorded = done
		}
		recorder.SetSubject(fmt.Sprintf("pairs, ranks %d and %d", routes[0].Pair[0], routes[0].Pair[1]))
		share := float64(done) / float64(len(s.links))
		if length := max(d.Duration, d.Search); length > 0 {
			share = min(share, float64(time.Since(began))/float64(length))
		}
		recorder.Progress(min(share, 1))
		_, sides, err := d.take(step{routes, reopen})
		if err != nil {
			return nil, err
		}
		done, reopen = done+len(routes), nil
		for _, route := range routes {
			reading := Join(*sides[route.Pair[0]], *sides[route.Pair[1]])
			for _, warning := range reading.Blind {
				recorder.Warn(warning)
			}
			if reading.Failure != "" && !slices.Contains(reopen, route.Lane) {
				reopen = append(reopen, route.Lane)
			}
			readings = append(readings, reading)
		}
		return readings, nil
	}
	for more := true; more; {
		if err := s.cycle(); err != nil {
			return err
		}
		for _, l := range s.links {
			l.row.Provider = d.Lanes[l.Lane].Traits().Provider // which UCX knows only now
		}
		rows, suspects := s.Findings()
		named := slices.ContainsFunc(suspects, func(s results.Suspect) bool { return s.Kind != results.SuspectLink })
		more = time.Since(began) < d.Duration || time.Since(began) < d.Search && !named
		var err error
		if !more { // first, since the others should not wait for a slow disk
			recorder.SetSubject("")
			_, _, err = d.take(step{})
		}
		recorder.SetPairs(rows, suspects)
		if err != nil {
			return err
		}
	}
	return nil
}
