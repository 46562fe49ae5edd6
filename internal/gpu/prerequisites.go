package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ginbench/ginbench/internal/gpu/cuda"
	"github.com/ginbench/ginbench/internal/gpu/ginready"
	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// ExamineGIN looks at the prerequisites of GIN in a tree of sysfs, and unless that is a dump also at this machine's
// libraries and driver. It makes no CUDA context, and leaves a look that takes too long to finish by itself,
// well before the job's timeout, if there is one.
func ExamineGIN(host, root string, timeout time.Duration) ginready.Report {
	const longest = 20 * time.Second
	patience := min(cmp.Or(timeout/2, longest), longest)
	done := make(chan ginready.Report, 1)
	go func() {
		var machine *ginready.Machine
		if root == topology.Sysfs {
			machine = ginready.ThisMachine()
			machine.GPUs, machine.NoGPUs = describeForGIN()
			if n, err := loadLibnccl(); err != nil {
				machine.NoNCCL = err
			} else {
				machine.NCCL = n.version
			}
		}
		done <- ginready.Examine(host, topology.Read(root), machine)
	}()
	select {
	case report := <-done:
		return report
	case <-time.After(patience):
		return ginready.Unanswered(host, fmt.Errorf("the drivers did not answer in %v", patience))
	}
}

// ExamineGINOfJob is collective, and gives every rank a report of each host. Where the ranks of a host read several
// dumps, each of those is a host.
func ExamineGINOfJob(job fabric.Job, root string) (reports []ginready.Report, err error) {
	type place struct{ Host, Root string }
	own := place{job.Host(job.Rank()), root}
	places, err := Share(job, own, nil)
	if err != nil {
		return nil, err
	}
	var report ginready.Report
	if slices.Index(places, own) == job.Rank() {
		name := own.Host
		if slices.ContainsFunc(places, func(p place) bool { return p.Host == own.Host && p != own }) {
			name = root
		}
		report = ExamineGIN(name, root, job.Timeout())
	}
	reports, err = Share(job, report, nil)
	return slices.DeleteFunc(reports, func(r ginready.Report) bool { return r.Findings == nil }), err
}

func describeForGIN() (all []ginready.GPU, err error) {
	devices, err := cuda.Devices()
	answer := func(yes bool, failure error) bool {
		err = cmp.Or(err, failure)
		return yes
	}
	for _, d := range devices {
		major, failure := d.ComputeMajor()
		err = cmp.Or(err, failure)
		g := ginready.GPU{PCI: d.PCI, ComputeMajor: major, VirtualMemory: answer(d.Has(cuda.VirtualMemory)),
			VirtualRDMA: answer(d.Has(cuda.VirtualRDMA)), DMABuf: answer(d.Has(cuda.DMABuf))}
		for _, peer := range devices {
			if peer != d && !answer(d.CanMap(peer)) {
				g.Unreachable = append(g.Unreachable, peer.PCI)
			}
		}
		all = append(all, g)
	}
	return all, err
}

// withCause adds what doctor would say to an error of NCCL's GIN, which all ranks must have. It is collective.
func (s *Session) withCause(err error) error {
	if err == nil || errors.Is(err, ErrStuck) || s.Job.Err() != nil {
		return err
	}
	reports, lost := ExamineGINOfJob(s.Job, topology.Sysfs)
	if lost != nil {
		return err
	}
	return fmt.Errorf("%w; %s", err, ginready.Cause(reports))
}
