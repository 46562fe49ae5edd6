package run

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/bench/hosts"
	"github.com/ginbench/ginbench/internal/bench/memdomain"
	"github.com/ginbench/ginbench/internal/bench/pairs"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/transport"
)

// Pairs measures every pair of ranks or hosts.
type Pairs struct {
	pairs.Options
	Memory   memdomain.Kind // Host or Device, or empty for that of GPUs where there are any
	GPUBytes int            // in place of Bytes there

	// These last from one run to the next, which carries the survey on.
	survey *pairs.Survey // nil until the first run, and of use only on rank 0
	ports  portPlan
	watch  portWatch
	// nic is the one that the transport gives this rank, or with overTCP its interface.
	nic     string
	overTCP bool
}

func (p *Pairs) validate(job fabric.Job) error {
	switch {
	case job.Size() == 1:
		return Usagef("pairs needs at least 2 ranks")
	case len(p.Members(hosts.Names(job))) == 1:
		return Usagef("--between hosts needs 2 hosts, but all ranks are on %s", text.Printable(job.Host(0)))
	}
	return nil
}

// openGPU gives nil on every rank if the host is to be measured. As in the benchmarks, naming a transport or an
// interface asks for that.
func (p *Pairs) openGPU(r *rank) (*gpu.Session, ownGPU, error) {
	if wanted := p.Memory == memdomain.Device || p.Memory == "" && r.Transport.IsAuto() && r.Interface == ""; !wanted {
		return nil, ownGPU{}, nil
	}
	own := pickGPU(r.job)
	var id string
	if own.device != nil {
		id = r.job.Host(r.job.Rank()) + own.device.UUID
	}
	type finding struct{ Some, Shared bool }
	found, err := fabric.AllReduce(r.job, id, func(all []string) finding {
		var ids []string
		for _, rank := range p.Members(hosts.Names(r.job)) {
			ids = append(ids, all[rank])
		}
		slices.Sort(ids)
		return finding{cmp.Or(all...) != "", len(slices.Compact(slices.Clone(ids))) < len(ids)}
	})
	if err != nil {
		return nil, own, err
	}
	absent := gpu.Agree(r.job, own.absent)
	if absent == nil && found.Shared && p.Memory == "" {
		absent = errors.New("ranks share a GPU, so their pairs could not be compared with the rest")
	}
	if absent != nil && p.Memory == "" {
		if found.Some {
			r.recorder.Warn(fmt.Sprint("pairs use host memory: ", absent))
		}
		return nil, ownGPU{}, r.job.Err()
	} else if absent != nil {
		return nil, own, fmt.Errorf("--mem_type device: %w", absent)
	}
	session, err := gpu.OpenForMemory(r.job, own.device)
	return session, own, err
}

// openLanes opens the transport once more for each further NIC that some rank takes.
func (p *Pairs) openLanes(r *rank, session *gpu.Session) (lanes []*transport.Domain, err error) {
	for _, nic := range p.ports.lanes(r.job.Rank()) {
		on := *r
		on.port, _, _ = strings.Cut(cmp.Or(nic, p.nic), ",")
		on.overTCP = p.overTCP
		lane, err := on.openForMemory(r.Transport.host(), session)
		if err != nil {
			return nil, fmt.Errorf("open a further NIC: %w", err)
		}
		lanes = append(lanes, lane)
	}
	return lanes, nil
}

// prepare learns, once, what the hosts have.
func (p *Pairs) prepare(r *rank, domain *transport.Domain, own ownGPU) error {
	if p.survey != nil {
		return nil
	}
	all, ports, err := p.planPorts(r, fabricOf(domain).Traits(), own)
	if err != nil {
		return err
	}
	p.survey = &pairs.Survey{Hosts: all, UnusedRails: p.ports.UnusedRails}
	p.watch.start(r.job.Host(r.job.Rank()), ports, p.Timeout/2)
	r.recorder.update(func(record *results.Record) { record.Hosts = all })
	return nil
}

// measure leaves what it finds in the survey and the record.
func (p *Pairs) measure(r *rank, options pairs.Options) error {
	session, own, err := p.openGPU(r)
	if err != nil {
		return err
	}
	domain, err := r.openForMemory(r.Transport.host(), session)
	if err != nil {
		return err
	}
	if err := p.prepare(r, domain, own); err != nil {
		return err
	}
	lanes, err := p.openLanes(r, session)
	if err != nil {
		return err
	}
	setup := pairs.Setup{Job: r.job, Lanes: []fabric.Domain{fabricOf(domain)}, Survey: p.survey}
	for _, lane := range lanes {
		setup.Lanes = append(setup.Lanes, fabricOf(lane))
	}
	if session != nil {
		options.Bytes = p.GPUBytes
		setup.GPU = &pairs.GPU{Session: session, Copies: r.Transport.IsAuto(), Required: p.Memory == memdomain.Device}
	}
	err = r.using(domain, func(domain *transport.Domain) error {
		runtime.GOMAXPROCS(2)
		setup.Clock = sys.MeasureClock()
		here, err := place(r.job, 1, setup.Clock, own, r.recorder)
		if err != nil {
			return err
		}
		if err := sys.CheckMemory(2 * int64(options.Bytes) * int64(len(setup.Lanes)*here.MachineMates)); err != nil {
			return err
		}
		if err := r.begin(domain.Describe().Name); err != nil {
			return err
		}
		setup.CPU, setup.SharesCPU = here.CPUs[0], here.SharesCPU
		if p.survey.Ranks == nil {
			p.survey.Ranks = slices.Clone(r.recorder.ranks())
		}
		return pairs.Run(setup, options, r.recorder)
	})
	for i := 0; i < len(lanes) && err == nil; i++ {
		err = lanes[i].Close()
	}
	if err != nil {
		return err
	}
	return session.Close()
}

// notePorts is collective. It records what the ports' counters show at the end of a stage, and gives rank 0 the suspects.
func (p *Pairs) notePorts(r *rank, stage results.StageName) ([]results.Suspect, error) {
	p.watch.settle()
	uses, err := fabric.Gather(r.job, p.watch.use(stage))
	if err != nil || r.job.Rank() != 0 {
		return nil, err
	}
	p.survey.PortUse = slices.Concat(uses...)
	r.recorder.edit(func(record *results.Record) { record.PortUse, record.RailOnly = p.survey.PortUse, p.survey.RailOnly })
	rows, suspects := p.survey.Findings()
	if n := p.survey.LeftOut(); n > 0 && r.Work == p {
		suspects = append(suspects, results.Suspect{Kind: results.SuspectRail, Hosts: []string{}, Pairs: n, Dead: true, Reason: fmt.Sprintf(
			"the rails do not reach each other, so %d pairs were left out; on a rail-only fabric use --between rails and no --transport, "+
				"and otherwise check the switches that join the rails", n)})
	}
	r.recorder.SetPairs(rows, suspects)
	return suspects, nil
}

func (p *Pairs) run(r *rank) error {
	if err := p.measure(r, p.Options); err != nil {
		return err
	}
	suspects, err := p.notePorts(r, results.StagePairs)
	if err != nil {
		return err
	}
	for _, class := range p.survey.Uncompared() {
		r.recorder.Warn(fmt.Sprintf("there are fewer than 3 pairs %s, so a slow one among them cannot be detected", class))
	}
	if wrong := p.survey.WrongData(); wrong != nil {
		return resultError{wrong}
	} else if len(suspects) > 0 {
		return errSuspect
	}
	return nil
}
