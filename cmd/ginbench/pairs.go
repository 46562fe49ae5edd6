package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/fabric"
	"github.com/ginbench/ginbench/internal/output"
	"github.com/ginbench/ginbench/internal/pairs"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/launch"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/transport"
)

var pairsCommand = command{name: "pairs", summary: "Measure every pair of ranks or hosts, and name the slow rank, host or link.", examples: []string{
	"ginbench pairs --np 8",
	"srun -N2 -n4 ginbench pairs --between hosts --store store",
}}

// pairsSettings holds the flags that only pairs has.
type pairsSettings struct {
	between              string
	serial               bool
	rounds, bytes, trips int
	threshold            float64
}

// Above so many members, pairs takes a sample of rounds unless it is told otherwise.
const mostForAllPairs, sampledRounds = 128, 16

func (s *settings) addPairsFlags(flags *pflag.FlagSet) {
	p := &s.pairs
	*p = pairsSettings{between: "ranks", bytes: 1 << 20, trips: 1000, threshold: 0.3}
	addChoice(flags, &p.between, "between", "pair all ranks, or the first of each host", "ranks", "hosts")
	flags.BoolVar(&p.serial, "serial", false, "measure one pair at a time")
	flags.Var(count[int]{&p.rounds, 1, 1 << 20}, "rounds",
		fmt.Sprintf("give each rank only N partners, at random (default: all, or %d among more than %d)", sampledRounds, mostForAllPairs))
	flags.Var(byteSize{&p.bytes}, "bytes", "size of the puts that measure bandwidth")
	flags.VarP(count[int]{&p.trips, 1, 1 << 20}, "iters", "n", "the most round trips for each pair")
	flags.Var(percentage{&p.threshold}, "threshold", "how much slower than its class a suspect is, at least")
	s.addJobFlags(flags, []string{"shm", "tcp", "ofi", "ucx"}, "table", "json", "csv", "prometheus")
}

// pairsOrder is rank 0's word to all. With no pairs it ends the survey.
type pairsOrder struct {
	Pairs  []pairs.Pair
	Reopen bool // a pair has failed since the last order
}

// prober is one rank's part in a survey.
type prober struct {
	*pairs.Probe
	job    *launch.Job
	cpus   []sys.CPU // to move between, where ranks share them
	orders uint64
}

// driving keeps the transport moving during a call on the control channel.
func (p *prober) driving(call func() error) (err error) {
	fabric.DriveDuring(func() { err = call() }, p.Drive)
	return err
}

// obey passes on rank 0's order, carries it out, and gives rank 0 each rank's reading.
func (p *prober) obey(order pairsOrder) (_ pairsOrder, readings []*pairs.Reading, err error) {
	err = p.driving(func() (err error) {
		order, err = consult(p.job, struct{}{}, func([]struct{}) pairsOrder { return order })
		return err
	})
	if err == nil && order.Reopen && order.Pairs != nil {
		err = p.Open()
	}
	if err != nil || order.Pairs == nil {
		return order, nil, err
	}
	p.orders++
	var own *pairs.Reading
	for _, pair := range order.Pairs {
		if side := slices.Index(pair[:], p.job.Rank()); side >= 0 {
			if p.cpus != nil { // so that the two do not take turns on one
				err = sys.Pin(p.cpus[side*(len(p.cpus)-1)].ID)
			}
			reading := p.Measure(pair, p.orders)
			own = &reading
		}
	}
	err = cmp.Or(err, p.job.Err(), p.driving(func() (err error) {
		readings, err = gather(p.job, own)
		return err
	}))
	return order, readings, err
}

func surveyPairs(job *launch.Job, r request, report *report) error {
	if hosts, members := pairsMembers(job, r.pairs.between); len(members) < 2 && job.Rank() == 0 {
		return usagef("--between hosts needs 2 hosts, but all ranks are on %s", output.Printable(hosts[0]))
	} else if len(members) < 2 {
		return nil
	}
	domain, err := openTransport(job, r, report)
	if err != nil {
		return err
	}
	runtime.GOMAXPROCS(2)
	path, clock := domain.Describe(), sys.MeasureClock()
	here, err := place(job, 1, clock, ownGPU{}, report)
	if err != nil {
		return err
	}
	p := &prober{job: job, Probe: &pairs.Probe{Job: job, Domain: (*fabric.Handle)(domain).Domain(), Clock: clock, Bytes: r.pairs.bytes,
		Most: r.pairs.trips, Patience: r.patience()}}
	crowded, err := consult(job, here.SharesCPU, func(all []bool) bool { return slices.Contains(all, true) })
	if err != nil {
		return err
	}
	if crowded { // then a rank with a CPU of its own must move too, or its partner could land on that
		p.cpus, err = sys.AllowedCPUs()
		p.Yield = here.SharesCPU && len(p.cpus) < 2
	} else {
		err = sys.Pin(here.CPUs[0])
	}
	if err = cmp.Or(err, sys.CheckMemory(2*int64(r.pairs.bytes)*int64(here.MachineMates)), report.start(path.Name), checkHosts(job, r.hosts)); err == nil {
		err = p.Open()
	}
	for going := job.Rank() != 0; going && err == nil; {
		var order pairsOrder
		order, _, err = p.obey(pairsOrder{})
		going = order.Pairs != nil
	}
	var found error
	if err == nil && job.Rank() == 0 {
		found, err = p.lead(r, domain, report)
	}
	if err != nil {
		return err
	}
	p.Close()
	return cmp.Or(domain.Close(), found)
}

func pairsMembers(job *launch.Job, between string) (hosts []string, members []int) {
	seen := map[string]bool{}
	for rank := range job.Size() {
		host := job.Host(rank)
		if between == "ranks" || !seen[host] {
			members = append(members, rank)
		}
		hosts, seen[host] = append(hosts, host), true
	}
	return hosts, members
}

// lead runs the survey on rank 0, and returns its verdict.
func (p *prober) lead(r request, domain *transport.Domain, report *report) (found, err error) {
	hosts, members := pairsMembers(p.job, r.pairs.between)
	limit := r.pairs.rounds
	if limit == 0 && len(members) > mostForAllPairs {
		limit = sampledRounds
		report.Note(fmt.Sprintf("each of the %d meets %d others, which finds a slow rank or host but not every slow link; see --rounds", len(members), limit))
	}
	rounds, reopen := pairs.Rounds(members, limit, uint64(os.Getpid())), false
	ranks := report.ranks()
	survey := &pairs.Survey{Hosts: hosts, Threshold: r.pairs.threshold, Rest: 100 * time.Millisecond,
		Serial: r.pairs.serial || slices.ContainsFunc(ranks, func(rank results.Rank) bool { return rank.Yields }),
		Hobbled: func(pair pairs.Pair) bool {
			a, b := ranks[pair[0]], ranks[pair[1]]
			return a.Yields && b.Yields && a.Host == b.Host && a.AllowedCPUs == b.AllowedCPUs && a.AllowedCPUs == strconv.Itoa(a.CPUs[0])
		}}
	if survey.Serial && !r.pairs.serial {
		report.Note("ranks share CPUs, so pairs are measured one at a time")
	}
	row := results.Row{Test: "pairs", Op: "signal", Transport: domain.Describe().Name, Metric: results.HalfRoundTrip,
		Options: results.Options{StreamBytes: int64(r.pairs.bytes)}}
	total, recorded := len(slices.Concat(rounds...)), 0
	survey.Measure = func(round []pairs.Pair) (readings []pairs.Reading, err error) {
		if done := len(survey.Links); done > recorded+recorded/8 { // so that an interrupted survey keeps most of its pairs
			recorded, err = done, report.setPairs(survey.Rows(row), nil)
		}
		report.setSubject(fmt.Sprintf("pairs, ranks %d and %d", round[0][0], round[0][1]))
		report.Progress(float64(len(survey.Links)) / float64(total))
		_, sides, failure := p.obey(pairsOrder{round, reopen})
		if reopen, err = false, cmp.Or(failure, err); err != nil {
			return nil, err
		}
		for _, pair := range round {
			reading := pairs.Join(*sides[pair[0]], *sides[pair[1]])
			readings, reopen = append(readings, reading), reopen || reading.Failure != ""
		}
		return readings, nil
	}
	if err := survey.Run(rounds); err != nil {
		return nil, err
	}
	report.setSubject("")
	row.Provider = domain.Describe().Provider
	for _, class := range survey.Uncompared() {
		report.Warn(fmt.Sprintf("there are fewer than 3 %s, so a slow one among them cannot be told", class))
	}
	suspects := survey.Diagnose()
	_, _, err = p.obey(pairsOrder{})
	err = cmp.Or(err, report.setPairs(survey.Rows(row), suspects))
	if wrong := slices.IndexFunc(survey.Links, func(l *pairs.Link) bool { return l.WrongData }); wrong >= 0 {
		return verdict{errors.New(survey.Links[wrong].Failure)}, err
	} else if len(suspects) > 0 {
		return verdict{errSuspect}, err
	}
	return nil, err
}

// errSuspect ends a run that went well, and found something.
var errSuspect = errors.New("there is a suspect")
