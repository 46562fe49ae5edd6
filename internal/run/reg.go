package run

import (
	"errors"
	"os"
	"slices"

	"github.com/ginbench/ginbench/internal/bench"
	"github.com/ginbench/ginbench/internal/bench/memdomain"
	"github.com/ginbench/ginbench/internal/bench/reg"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/sys/dynlib"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport"
)

// Registration times the registration of memory. With Auto it does so on every transport that all ranks have.
type Registration struct {
	Plan  bench.Plan // without its Benchmarks
	Kinds []memdomain.Kind
}

func (Registration) validate(fabric.Job) error { return nil }

func (g Registration) run(r *rank) error {
	for name, value := range reg.Uncached {
		dynlib.SetDefault(name, value)
		r.recorder.addVariable(name, os.Getenv(name))
	}
	harness, err := r.openTransport(r.transportOptions(auto, false))
	if err != nil {
		return err
	}
	session, own, err := r.openMemoryGPU(g.Kinds)
	if err != nil {
		return err
	}
	var transports []reg.Transport
	for _, t := range Transports() {
		candidate := reg.Transport{Name: t.Name, Open: func() (*memdomain.Domain, fabric.Domain, error) { return r.openMemory(t, session) }}
		if r.Transport.IsAuto() {
			candidate.Probe = func() error { return probeMemory(t, harness, session) }
		}
		if t.HasMemory() && (r.Transport.IsAuto() || t.Name == r.Transport.Name) {
			transports = append(transports, candidate)
		}
	}
	set, err := reg.Open(r.job, transports, g.Kinds, slices.Max(g.Plan.Sizes), r.recorder.Note)
	if err != nil {
		return err
	}
	g.Plan.Benchmarks, g.Plan.Together = set.Benchmarks, 2
	if err := r.measure(g.Plan, bench.Site{Domain: harness}, r.Transport.Name, own); err != nil {
		return err
	}
	if err := set.Close(); err != nil {
		return err
	}
	if err := session.Close(); err != nil {
		return err
	}
	return harness.Close()
}

// probeMemory says why this job cannot have a transport's memory domain. best is what Auto has opened.
func probeMemory(t Transport, best *transport.Domain, session *gpu.Session) error {
	switch {
	case t.OnGPU() && session == nil:
		return errors.New("there is no GPU")
	case t.Name == "shm" && !sharesMemory(best):
		return errors.New("the ranks do not all share memory")
	}
	_, absent := t.Probe()
	return absent
}

// openMemory also gives the transport that it has opened for a host's back end.
func (r *rank) openMemory(t Transport, session *gpu.Session) (_ *memdomain.Domain, beneath fabric.Domain, err error) {
	if t.Host {
		host, err := r.openForMemory(t.Name, session)
		if err != nil {
			return nil, nil, err
		}
		beneath = fabricOf(host)
	}
	domain, err := t.backEnd.(memoryBackEnd).openMemory(r.job, beneath, session)
	return domain, beneath, err
}
