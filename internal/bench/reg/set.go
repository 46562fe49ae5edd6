package reg

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/internal/bench/hosts"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/bench/memdomain"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// Transport is one whose registrations may be timed.
type Transport struct {
	Name string
	// Probe says why this rank lacks the transport. If it is nil, the transport was asked for and must be there.
	Probe func() error
	// Open is collective. It returns the memory domain, and the transport beneath that if there is one.
	Open func() (*memdomain.Domain, fabric.Domain, error)
}

// Set is the open memory domains of several transports, and their benchmarks.
type Set struct {
	Benchmarks []kernel.Benchmark // two for each transport and kind of memory
	subjects   []*subject
	closers    []func() error
}

// Open takes each kind of memory that each transport can register on all ranks, and notes what it skips. A
// transport that is present but fails to open is an error. It is collective.
func Open(job fabric.Job, transports []Transport, kinds []memdomain.Kind, largest int, note func(string)) (*Set, error) {
	set := &Set{}
	for _, t := range transports {
		if t.Probe != nil {
			if absent, err := fabric.AbsentAnywhere(job, t.Probe()); err != nil {
				return nil, err
			} else if absent != nil {
				note(fmt.Sprintf("passed over %s: %v", t.Name, absent))
				continue
			}
		}
		if err := set.add(job, t, kinds, note); err != nil {
			return nil, err
		}
	}
	if set.Benchmarks == nil {
		return nil, errors.New("no transport can register that memory")
	}
	return set, set.allocate(job, largest)
}

// allocate first looks at what all the buffers of a host take together. Each would fit by itself long before that.
func (s *Set) allocate(job fabric.Job, bytes int) error {
	total := 0
	for _, subject := range s.subjects {
		if subject.Kind == memdomain.Host || subject.Kind == memdomain.Pinned {
			total += bytes
		}
	}
	_, err := fabric.Agree(job.AllGather, nil, hosts.CheckMemory(job, total))
	for _, subject := range s.subjects {
		if err == nil {
			subject.buffer, err = subject.Domain.Allocate(subject.Kind, bytes)
		}
	}
	return err
}

func (s *Set) add(job fabric.Job, t Transport, kinds []memdomain.Kind, note func(string)) error {
	domain, beneath, err := t.Open()
	if err != nil {
		return err
	}
	var provider string
	if beneath != nil {
		provider, s.closers = beneath.Traits().Provider, append(s.closers, beneath.Close)
	}
	s.closers = append(s.closers, domain.Close)
	for _, kind := range kinds {
		own := domain.Capabilities(kind).Register
		if absent, err := fabric.AbsentAnywhere(job, own); err != nil {
			return err
		} else if absent != nil {
			note(fmt.Sprintf("passed over %s memory: %v", kind, cmp.Or(own, absent)))
			continue
		}
		subject := &subject{Domain: domain, Provider: provider, Kind: kind}
		s.subjects = append(s.subjects, subject)
		s.Benchmarks = append(s.Benchmarks, half{subject, "register"}, half{subject, "deregister"})
	}
	return nil
}

// Close is collective, and stops at the first failure.
func (s *Set) Close() error {
	for _, close := range slices.Backward(s.closers) {
		if err := close(); err != nil {
			return err
		}
	}
	return nil
}
