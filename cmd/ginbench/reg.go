package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/bench"
	"github.com/ginbench/ginbench/internal/dynlib"
	"github.com/ginbench/ginbench/internal/memory"
	"github.com/ginbench/ginbench/internal/reg"
	"github.com/ginbench/ginbench/launch"
	"github.com/ginbench/ginbench/transport"
)

var regCommand = command{name: "reg", summary: "Time to register and to deregister memory, for each transport and kind of memory.",
	examples: examplesOf("reg", []string{"--np 1", "--transport ucx --mem_type host -b 1M -e 64M"})}

// memoryTransports are those that have a memory domain.
var memoryTransports = []string{"shm", "tcp", "ofi", "ucx", "cuda"}

func (s *settings) addMemoryKindFlag(flags *pflag.FlagSet) {
	addChoice(flags, &s.memoryKind, "mem_type", "kind of memory", append(slices.Clone(memory.Kinds), every)...)
}

// registrations collects what reg measures, and what it must close afterwards.
type registrations struct {
	job      *launch.Job
	request  request
	report   *report
	gpu      *memory.GPU
	subjects []*reg.Subject
	closers  []func() error
}

func measureRegistration(job *launch.Job, r request, report *report) error {
	for name, value := range reg.Uncached {
		dynlib.SetDefault(name, value)
		report.addVariable(name, os.Getenv(name))
	}
	harness, err := transport.Open(job, transport.Options{Interface: r.networkInterface})
	if err != nil {
		return err
	}
	gpu, own, err := openMemoryGPU(job, r)
	all := &registrations{job: job, request: r, report: report, gpu: gpu,
		closers: []func() error{harness.Close, func() error { return closeGPU(gpu) }}}
	for _, name := range memoryTransports {
		if err == nil && (r.transport == "auto" || r.transport == name) {
			err = all.add(name)
		}
	}
	if err == nil && all.subjects == nil {
		err = errors.New("no transport can register that memory")
	}
	r.plan.Together = 2
	for _, s := range all.subjects {
		if r.plan.Benchmarks = append(r.plan.Benchmarks, s.Benchmarks()...); err == nil {
			err = s.Allocate()
		}
	}
	if err == nil {
		err = measure(job, r, bench.Site{Domain: harness}, r.transport, own, report)
	}
	for _, close := range slices.Backward(all.closers) {
		if err == nil {
			err = close()
		}
	}
	return err
}

// add takes a transport's kinds of memory. What was not asked for by name may be missing.
func (all *registrations) add(name string) (err error) {
	r, path := all.request, transport.Description{}
	var domain *transport.Domain
	if name != "cuda" {
		domain, err = openForMemory(all.job, r, name, all.gpu)
	}
	if domain != nil {
		path, all.closers = domain.Describe(), append(all.closers, domain.Close)
		all.report.addLibrary(path.Library)
	}
	var memories *memory.Domain
	if err == nil {
		memories, err = memoryOpener(name, domain, all.gpu)(all.job)
	}
	if err != nil && r.transport == "auto" {
		all.report.Note(fmt.Sprintf("passed over %s: %v", name, err))
		return all.job.Err()
	} else if err != nil {
		return err
	}
	all.closers = append(all.closers, memories.Close)
	for _, kind := range r.memoryKinds() {
		able := memories.Capabilities(kind)
		absent, err := absentAnywhere(all.job, able.Register)
		switch {
		case err != nil:
			return err
		case absent == nil:
			all.subjects = append(all.subjects, &reg.Subject{Domain: memories, Provider: path.Provider, Kind: kind, Largest: slices.Max(r.plan.Sizes)})
		default:
			all.report.Note(fmt.Sprintf("passed over %s memory: %v", kind, cmp.Or(able.Register, absent)))
		}
	}
	return nil
}
