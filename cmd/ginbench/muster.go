package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"

	"github.com/ginbench/ginbench/internal/placement"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/launch"
	"github.com/ginbench/ginbench/results"
)

// introduction is what each rank tells rank 0 before anything is measured.
type introduction struct {
	Version string
	Args    []string
	Mistake string
	Rank    results.Rank
	CPUs    placement.Request
}

// ruling is rank 0's answer.
type ruling struct {
	Mistake string
	Places  []placement.Place
}

// muster checks that the ranks make one job, and returns this rank's CPUs. A usage error comes back
// on every rank.
func muster(job *launch.Job, r request, report *report, clock sys.Clock, mistake error) (placement.Place, error) {
	var nowhere placement.Place
	own, err := introduce(job, r, clock, mistake)
	if err != nil {
		return nowhere, err
	}
	parts, err := job.Gather(own)
	if err != nil {
		return nowhere, err
	}
	var encoded []byte
	if job.Rank() == 0 {
		if encoded, err = rule(parts, r.spec.Config.Contexts, report); err != nil {
			return nowhere, err
		}
	}
	if parts, err = job.AllGather(encoded); err != nil {
		return nowhere, err
	}
	var answer ruling
	switch err := json.Unmarshal(parts[0], &answer); {
	case err != nil:
		return nowhere, err
	case answer.Mistake != "" && job.Rank() == 0:
		return nowhere, usageError{errors.New(answer.Mistake)}
	case answer.Mistake != "":
		return nowhere, fmt.Errorf("%w: %w", usageError{errors.New(answer.Mistake)}, launch.ErrReportedByPeer)
	}
	return answer.Places[job.Rank()], nil
}

func introduce(job *launch.Job, r request, clock sys.Clock, mistake error) ([]byte, error) {
	allowed, err := sys.AllowedCPUs()
	if err != nil {
		return nil, err
	}
	host := job.Host(job.Rank())
	own := introduction{
		Version: thisBuild().Version, Args: r.args,
		CPUs: placement.Request{Machine: cmp.Or(sys.BootID(), host), Allowed: allowed},
		Rank: results.Rank{Rank: job.Rank(), Host: host, PID: os.Getpid(), Arch: runtime.GOARCH, CPUModel: sys.CPUModel(),
			Kernel: sys.KernelRelease(), Governor: sys.Governor(allowed[0].ID),
			Clock: results.Clock{Source: clock.Source, CostNs: clock.CostNs, ResolutionNs: clock.ResolutionNs}},
	}
	if mistake != nil {
		own.Mistake = mistake.Error()
	}
	return json.Marshal(own)
}

func rule(parts [][]byte, threads int, report *report) ([]byte, error) {
	all := make([]introduction, len(parts))
	requests := make([]placement.Request, len(parts))
	for rank, part := range parts {
		if err := json.Unmarshal(part, &all[rank]); err != nil {
			return nil, fmt.Errorf("rank %d may be another version of ginbench: %w", rank, err)
		}
		requests[rank] = all[rank].CPUs
	}
	if mistake := findMistake(all); mistake != "" {
		return json.Marshal(ruling{Mistake: mistake})
	}
	places := placement.Plan(requests, threads)
	ranks := make([]results.Rank, len(all))
	for rank, place := range places {
		ranks[rank] = all[rank].Rank
		ranks[rank].CPUs, ranks[rank].AllowedCPUs, ranks[rank].Yields = place.CPUs, place.Allowed, place.SharesCPU
		if ranks[rank].Binding = "ginbench"; place.ByLauncher {
			ranks[rank].Binding = "launcher"
		}
	}
	report.setRanks(ranks)
	for _, warning := range placement.Warnings(places) {
		report.Warn(warning)
	}
	return json.Marshal(ruling{Places: places})
}

func findMistake(all []introduction) string {
	first := all[0]
	for rank, other := range all {
		if other.Version != first.Version {
			return fmt.Sprintf("the ranks run different versions: %s on rank 0 (host %s) and %s on rank %d (host %s)",
				first.Version, first.Rank.Host, other.Version, rank, other.Rank.Host)
		}
		if !slices.Equal(other.Args, first.Args) {
			return fmt.Sprintf("the ranks have different arguments: %q on rank 0 and %q on rank %d", first.Args, other.Args, rank)
		}
	}
	switch {
	case first.Mistake != "":
		return first.Mistake
	case len(all) == 1:
		return fmt.Sprintf("%v, but the launcher started 1; ask it for 2, or add --np 2 to start both here", errTwoRanks)
	case len(all) != 2:
		return fmt.Sprintf("%v, but the launcher started %d", errTwoRanks, len(all))
	}
	return ""
}
