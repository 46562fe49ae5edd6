package run

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/internal/launch"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// startedWith is what the ranks compare before they do anything.
type startedWith struct {
	Version, Host, Mistake, Variables string
	Args                              []string
}

// validateJob checks that the ranks make one job, which can do the work. A usage error comes back on every rank.
func validateJob(job fabric.Job, o Options, usage error) error {
	own := startedWith{Version: o.Build.Version, Host: job.Host(job.Rank()), Args: o.Args, Variables: o.Variables}
	if usage == nil {
		usage = o.Work.validate(job)
	}
	if usage != nil {
		own.Mistake = usage.Error()
	}
	found, err := fabric.AllReduce(job, own, findMistake)
	switch {
	case err != nil || found == "":
		return err
	case job.Rank() == 0:
		return Usagef("%s", found)
	}
	return Usagef("%s: %w", found, launch.ErrReportedByPeer)
}

func findMistake(all []startedWith) string {
	first := all[0]
	for rank, other := range all {
		if other.Version != first.Version {
			return fmt.Sprintf("the ranks run different versions: %s on rank 0 (host %s) and %s on rank %d (host %s)",
				first.Version, first.Host, other.Version, rank, other.Host)
		}
		if !slices.Equal(other.Args, first.Args) {
			return fmt.Sprintf("the ranks have different arguments: %q on rank 0 and %q on rank %d", first.Args, other.Args, rank)
		}
	}
	// With the same arguments, a rank can still have a mistake of its own in its environment.
	if rank := slices.IndexFunc(all, func(s startedWith) bool { return s.Mistake != "" }); rank > 0 {
		return fmt.Sprintf("on rank %d (host %s): %s", rank, all[rank].Host, all[rank].Mistake)
	}
	if rank := slices.IndexFunc(all, func(s startedWith) bool { return s.Variables != first.Variables }); rank > 0 && first.Mistake == "" {
		return fmt.Sprintf("the NCCL_TESTS variables ask for %q on rank 0 and %q on rank %d (host %s); have the launcher pass them on, as with mpirun -x",
			first.Variables, all[rank].Variables, rank, all[rank].Host)
	}
	return first.Mistake
}

// firstUnlike is collective. It gives the first rank whose part is not the same as rank 0's, or -1.
func firstUnlike(job fabric.Job, part []byte) (rank int, err error) {
	all, err := job.AllGather(part)
	return slices.IndexFunc(all, func(theirs []byte) bool { return !bytes.Equal(theirs, all[0]) }), err
}

// checkHosts fails on rank 0 alone.
func checkHosts(job fabric.Job, wanted int) error {
	hosts := ranksByHost(job)
	if job.Rank() == 0 && wanted != 0 && len(hosts) != wanted {
		return fmt.Errorf("--require_hosts %d, but the number of hosts in the job is %d", wanted, len(hosts))
	}
	return nil
}
