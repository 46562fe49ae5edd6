package pairs

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ginbench/ginbench/internal/bench/hosts"
	"github.com/ginbench/ginbench/internal/results/linerate"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/failure"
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

// Options say what to measure. They are the same on every rank.
type Options struct {
	Between    Between
	MinShare   float64 // of the line rate, or 0
	TryRails   bool    // as in Survey
	Serial     bool
	Rounds     int // 0 for the default
	Bytes      int // of a put
	RoundTrips int // at most
	Threshold  float64
	Timeout    time.Duration // of one pair, and well below the job's
}

// Setup is where one rank measures.
type Setup struct {
	Job       fabric.Job
	Domain    fabric.Domain
	Clock     sys.Clock
	CPU       int
	SharesCPU bool
	Ranks     []results.Rank // needed on rank 0 only
	GPU       *GPU           // on every rank, or nil on all
}

// Recorder hears of a survey on rank 0.
type Recorder interface {
	Note(string)
	Warn(string)
	SetSubject(string)
	Progress(share float64)
	// SetPairs replaces all rows, since a pair that is measured again changes its own.
	SetPairs([]results.Row, []results.Suspect) error
}

// Findings are what a survey that ran to its end found wrong.
type Findings struct {
	Suspects  int
	WrongData error
	RailOnly  bool
}

// Members lists the ranks that are paired.
func (o Options) Members(job fabric.Job) (members []int) {
	seen := map[string]bool{}
	for rank := range job.Size() {
		if o.Between != Hosts || !seen[job.Host(rank)] {
			members = append(members, rank)
		}
		seen[job.Host(rank)] = true
	}
	return members
}

// Run measures the pairs, and pins the calling thread to do so. It is collective, and only rank 0 has findings.
func Run(setup Setup, options Options, recorder Recorder) (found Findings, err error) {
	d := &driver{Setup: setup, Options: options, probe: &Probe{Job: setup.Job, Domain: setup.Domain, Clock: setup.Clock,
		Bytes: options.Bytes, MaxTrips: options.RoundTrips, Timeout: options.Timeout, Watch: portstats.Of(setup.Job, setup.Domain).WithSpurious()}}
	if err := d.pin(); err != nil {
		return found, err
	}
	if err := d.probe.Open(); err != nil {
		return found, err
	}
	if d.GPU != nil {
		caveats, err := d.probe.useGPU(d.GPU, d.Members(d.Job))
		if err != nil {
			return found, err
		}
		for _, caveat := range caveats {
			recorder.Warn(fmt.Sprint("pairs use host memory ", caveat))
		}
	}
	if d.Job.Rank() == 0 {
		found, err = d.lead(recorder)
	} else {
		err = d.follow()
	}
	if err != nil { // a peer may still be measuring
		return found, err
	}
	d.probe.Close()
	if d.GPU != nil {
		err = d.GPU.UnmapWindows()
	}
	return found, err
}

// driver is one rank's part in a survey.
type driver struct {
	Setup
	Options
	probe *Probe
	cpus  []sys.CPU // to move between, where ranks share them
	steps uint64
}

// step is what rank 0 has all ranks do next. With no pairs it ends the survey.
type step struct {
	Pairs  []Pair
	Reopen bool // a pair has failed since the last step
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
	d.probe.Yield = d.SharesCPU && len(d.cpus) < 2
	return err
}

// take broadcasts rank 0's step, carries it out, and gives rank 0 each rank's reading.
func (d *driver) take(s step) (_ step, readings []*Reading, err error) {
	fabric.DriveDuring(func() { s, err = fabric.Broadcast(d.Job, s) }, d.probe.Drive)
	if err != nil || s.Pairs == nil {
		return s, nil, err
	}
	if s.Reopen {
		if err := d.probe.Open(); err != nil {
			return s, nil, err
		}
	}
	d.steps++
	var own *Reading
	for _, pair := range s.Pairs {
		side := slices.Index(pair[:], d.Job.Rank())
		if side < 0 {
			continue
		}
		if d.cpus != nil { // so that the two do not take turns on one
			if err := sys.Pin(d.cpus[side*(len(d.cpus)-1)].ID); err != nil {
				return s, nil, err
			}
		}
		reading := d.probe.Measure(pair, d.steps)
		own = &reading
	}
	if err := d.Job.Err(); err != nil {
		return s, nil, err
	}
	fabric.DriveDuring(func() { readings, err = fabric.Gather(d.Job, own) }, d.probe.Drive)
	return s, readings, err
}

func (d *driver) follow() error {
	for {
		if s, _, err := d.take(step{}); err != nil || s.Pairs == nil {
			return err
		}
	}
}

func (d *driver) newSurvey() *Survey {
	survey := &Survey{Hosts: hosts.Names(d.Job), Threshold: d.Threshold, MinShare: d.MinShare, Rest: 100 * time.Millisecond,
		ViaCPU: linerate.ViaCPU(d.Ranks), TryRails: d.TryRails, WithinByNIC: !strings.HasPrefix(d.Domain.Traits().Name, "shm"),
		Serial: d.Serial || slices.ContainsFunc(d.Ranks, func(rank results.Rank) bool { return rank.Yields }),
		SharesCPU: func(pair Pair) bool {
			a, b := d.Ranks[pair[0]], d.Ranks[pair[1]]
			return a.Yields && b.Yields && a.Host == b.Host && a.AllowedCPUs == b.AllowedCPUs && a.AllowedCPUs == strconv.Itoa(a.CPUs[0])
		}}
	for _, rank := range d.Ranks {
		survey.NICs = append(survey.NICs, rank.NIC)
	}
	return survey
}

func (d *driver) schedule(hosts []string, recorder Recorder) [][]Pair {
	members, limit, seed := d.Members(d.Job), d.Rounds, uint64(os.Getpid())
	partners := len(members)
	if d.Between == Rails {
		partners = len(Options{Between: Hosts}.Members(d.Job))
	}
	if limit == 0 && partners > MaxForAllPairs {
		limit = SampledRounds
		recorder.Note(fmt.Sprintf("each of the %d is paired with %d others, which finds a slow rank or host but not every slow link; see --rounds", partners, limit))
	}
	if d.Between == Rails {
		return byRail(hosts, limit, seed)
	}
	return Rounds(members, limit, seed)
}

func (d *driver) lead(recorder Recorder) (found Findings, err error) {
	survey := d.newSurvey()
	if survey.Serial && !d.Serial {
		recorder.Note("ranks share CPUs, so pairs are measured one at a time")
	}
	rounds, reopen := d.schedule(survey.Hosts, recorder), false
	row := results.Row{Test: "pairs", Op: "signal", Transport: d.Domain.Traits().Name, Metric: results.HalfRoundTrip,
		Options: results.Options{StreamBytes: int64(d.Bytes)}}
	total, recorded := len(slices.Concat(rounds...)), 0
	survey.Measure = func(round []Pair) (readings []Reading, err error) {
		if done := len(survey.Links); done > recorded+recorded/8 { // so that an interrupted survey keeps most of its pairs
			recorded, err = done, recorder.SetPairs(survey.Rows(row), nil)
			if err != nil {
				return nil, err
			}
		}
		recorder.SetSubject(fmt.Sprintf("pairs, ranks %d and %d", round[0][0], round[0][1]))
		recorder.Progress(float64(len(survey.Links)) / float64(total))
		_, sides, err := d.take(step{round, reopen})
		reopen = false
		if err != nil {
			return nil, err
		}
		for _, pair := range round {
			reading := Join(*sides[pair[0]], *sides[pair[1]])
			for _, warning := range reading.Blind {
				recorder.Warn(warning)
			}
			readings, reopen = append(readings, reading), reopen || reading.Failure != ""
		}
		return readings, nil
	}
	if err := survey.Run(rounds); err != nil {
		return found, err
	}
	recorder.SetSubject("")
	row.Provider = d.Domain.Traits().Provider
	for _, class := range survey.Uncompared() {
		recorder.Warn(fmt.Sprintf("there are fewer than 3 %s, so a slow one among them cannot be detected", class))
	}
	suspects := survey.Diagnose()
	found.Suspects, found.RailOnly = len(suspects), survey.RailOnly
	if wrong := slices.IndexFunc(survey.Links, func(l *Link) bool { return l.WrongData }); wrong >= 0 {
		found.WrongData = failure.WrongDataf("%s", survey.Links[wrong].Failure)
	}
	_, _, err = d.take(step{})
	return found, errors.Join(err, recorder.SetPairs(survey.Rows(row), suspects))
}
