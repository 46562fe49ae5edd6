package run

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench"
	"github.com/ginbench/ginbench/internal/bench/memdomain"
	"github.com/ginbench/ginbench/internal/bench/own"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport"
)

// Own is a benchmark that is written on the public package bench.
type Own struct {
	Program own.Program
	Plan    bench.Plan       // without its Benchmarks, and with the sizes that the program is given
	Kinds   []memdomain.Kind // that the window may be in: the host's, the device's, or both

	suite *own.Suite
}

// A user's function gets twice the timeout, so that a wait within it fails first and says what it was for.
func (o *Own) validate(job fabric.Job) (err error) {
	if o.suite, err = own.NewSuite(o.Program, job.Size(), o.Plan.Sizes, 2*job.Timeout()); err != nil {
		return UsageError{err}
	}
	return nil
}

func (o *Own) run(r *rank) error {
	if err := o.checkCases(r.job); err != nil {
		return err
	}
	session, device, err := r.openMemoryGPU(o.Kinds)
	if err != nil {
		return err
	}
	domain, onDevice, err := o.open(r, session)
	if err != nil {
		return err
	}
	site := bench.Site{Domain: domain}
	if !onDevice {
		device = ownGPU{}
	} else if o.suite.Device, err = own.NewDevice(session, o.suite.WindowBytes); err == nil {
		site.Backend = o.suite.Device
	} else {
		return err
	}
	plan := o.Plan
	plan.Benchmarks, plan.Sizes = o.suite.Benchmarks(plan.Config.QueueDepth)
	plan.Repeats, plan.Config.Signals = true, own.Signals
	defer o.suite.Watch(2*r.Timeout, func(err error) { _ = r.job.Abort(err) })()
	if err := r.using(domain, func(*transport.Domain) error { return r.measure(plan, site, domain.Describe().Name, device) }); err != nil {
		return err
	}
	return session.Close()
}

// checkCases is collective.
func (o *Own) checkCases(job fabric.Job) error {
	digest := sha256.New()
	for _, group := range o.suite.Groups {
		for _, c := range group {
			row, _ := json.Marshal(c.Row) // which has no figures yet
			_, _ = fmt.Fprintln(digest, string(row), c.Messages, c.WindowBytes, c.Tail, c.Check == nil)
		}
	}
	rank, err := firstUnlike(job, digest.Sum(nil))
	if rank > 0 {
		return fmt.Errorf("the benchmark's cases are not the same on rank 0 and on rank %d (host %s)", rank, job.Host(rank))
	}
	return err
}

// open takes GPU memory if there is a session and the transport can register that. Shared memory cannot, so between
// hosts the network then serves all ranks by itself.
func (o *Own) open(r *rank, session *gpu.Session) (domain *transport.Domain, onDevice bool, err error) {
	if domain, err = r.openForMemory(r.Transport.Name, session); err != nil || session == nil {
		return domain, false, err
	}
	other := domain
	if network, mixed := strings.CutPrefix(domain.Describe().Name, "shm+"); mixed && network != "tcp" {
		if other, err = r.openForMemory(network, session); err != nil {
			return nil, false, err
		}
	}
	refusal, err := tryDevice(other, session)
	switch {
	case err != nil:
		return nil, false, err
	case refusal == nil:
		domain, other = other, domain
	case len(o.Kinds) == 1:
		return nil, false, fmt.Errorf("--mem_type device: %w", refusal)
	default:
		r.recorder.Warn(fmt.Sprintf("the window is in host memory, and not in the GPU's: %v", refusal))
	}
	if other != domain {
		err = other.Close()
	}
	return domain, refusal == nil, err
}

// tryDevice registers one page, since only that shows whether the kernel lets a NIC reach a GPU.
func tryDevice(domain *transport.Domain, session *gpu.Session) (refusal, err error) {
	comm, err := gin.Open(domain, gin.Config{Yield: true})
	if err != nil {
		return nil, err
	}
	device, err := own.NewDevice(session, os.Getpagesize())
	if err != nil {
		return nil, err
	}
	refusal = device.Attach(comm, nil)
	return refusal, errors.Join(device.Detach(), comm.Close())
}
