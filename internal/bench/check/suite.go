package check

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/ginbench/ginbench/internal/bench/memdomain"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
)

// Suite selects checks. It is the same on every rank.
type Suite struct {
	Only *regexp.Regexp // nil for all
	// Kinds of memory that cannot be registered are skipped, unless there is only one.
	Kinds []memdomain.Kind
}

// Recorder hears of a suite as it goes.
type Recorder interface {
	SetSubject(string)
	SetMemory([]results.MemoryDomain) error
	AddCheck(results.Check) error
}

func (s Suite) selected(checks []Check) []Check {
	return slices.DeleteFunc(slices.Clone(checks), func(c Check) bool { return s.Only != nil && !s.Only.MatchString(c.Name) })
}

// Empty reports whether the suite selects nothing.
func (s Suite) Empty() bool {
	return len(s.selected(Litmus)) == 0 && !slices.ContainsFunc(s.Kinds, func(kind memdomain.Kind) bool { return len(s.selected(Memory(kind))) > 0 })
}

// Run is collective, and returns the same results on every rank. A check that fails is a result, not an error.
func (s Suite) Run(setup Setup, transport, provider string, recorder Recorder) (all []results.Check, err error) {
	ofMemory, memoryTransport, err := s.memoryChecks(setup, recorder)
	if err != nil {
		return nil, err
	}
	litmus := s.selected(Litmus)
	for i, c := range slices.Concat(litmus, ofMemory) {
		recorder.SetSubject(c.Name)
		result, err := c.Run(setup)
		if err != nil {
			return nil, err
		}
		result.Transport, result.Provider = transport, provider
		if i >= len(litmus) {
			result.Transport = memoryTransport
		}
		if err := recorder.AddCheck(result); err != nil {
			return nil, err
		}
		all = append(all, result)
	}
	recorder.SetSubject("")
	return all, nil
}

// memoryChecks also records what the transport can do with each kind of memory.
func (s Suite) memoryChecks(setup Setup, recorder Recorder) (all []Check, transport string, err error) {
	domain, err := setup.OpenMemory(setup.Job)
	if err != nil {
		return nil, "", err
	}
	var described []results.MemoryDomain
	for _, kind := range s.Kinds {
		described = append(described, describeMemory(domain, kind))
		checks := s.selected(Memory(kind))
		switch absent, err := fabric.AbsentAnywhere(setup.Job, domain.Capabilities(kind).Register); {
		case err != nil:
			return nil, "", err
		case absent != nil && len(s.Kinds) == 1:
			return nil, "", fmt.Errorf("--mem_type %s: %w", kind, absent)
		case absent != nil && len(checks) > 0:
			checks = []Check{Absent(kind, absent)}
		}
		all = append(all, checks...)
	}
	if err := recorder.SetMemory(described); err != nil {
		return nil, "", err
	}
	return all, domain.Name, domain.Close()
}

func describeMemory(domain *memdomain.Domain, kind memdomain.Kind) results.MemoryDomain {
	able, where := domain.Capabilities(kind), domain.Locality(kind)
	d := results.MemoryDomain{Transport: domain.Name, Kind: string(kind), Supported: []string{}, Unsupported: map[string]string{},
		Device: where.Device, NUMANode: where.Node, NUMADistance: where.Distance}
	names := []string{"allocate", "register", "key", "pointer", "lazy", "invalidate"}
	for i, absent := range []error{able.Allocate, able.Register, able.Key, able.Pointer, able.Lazy, able.Invalidate} {
		if absent == nil {
			d.Supported = append(d.Supported, names[i])
		} else {
			d.Unsupported[names[i]] = absent.Error()
		}
	}
	return d
}
