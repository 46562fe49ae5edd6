package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/placement"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/launch"
	"github.com/ginbench/ginbench/results"
)

// gather returns every rank's value on rank 0, and nothing on the others.
func gather[Value any](job *launch.Job, own Value) ([]Value, error) {
	encoded, err := json.Marshal(own)
	if err != nil {
		return nil, err
	}
	parts, err := job.Gather(encoded)
	values := make([]Value, len(parts))
	for rank, part := range parts {
		if err := json.Unmarshal(part, &values[rank]); err != nil {
			return nil, fmt.Errorf("rank %d may be another version of ginbench: %w", rank, err)
		}
	}
	return values, err
}

// consult has rank 0 answer every rank's question at once.
func consult[Question, Answer any](job *launch.Job, own Question, decide func([]Question) Answer) (answer Answer, err error) {
	questions, err := gather(job, own)
	var encoded []byte
	if err == nil && job.Rank() == 0 {
		encoded, err = json.Marshal(decide(questions))
	}
	if err != nil {
		return answer, err
	}
	parts, err := job.AllGather(encoded)
	if err == nil {
		err = json.Unmarshal(parts[0], &answer)
	}
	return answer, err
}

type introduction struct {
	Version, Host, Mistake string
	Args                   []string
}

// muster checks that the ranks make one job. A usage error comes back on every rank.
func muster(job *launch.Job, r request, mistake error) error {
	own := introduction{Version: thisBuild().Version, Host: job.Host(job.Rank()), Args: slices.Concat(strings.Fields(r.command.program), r.args)}
	if mistake = cmp.Or(mistake, r.checkRanks(job.Size())); mistake != nil {
		own.Mistake = mistake.Error()
	}
	found, err := consult(job, own, findMistake)
	switch {
	case err != nil || found == "":
		return err
	case job.Rank() == 0:
		return usageError{errors.New(found)}
	}
	return fmt.Errorf("%w: %w", usageError{errors.New(found)}, launch.ErrReportedByPeer)
}

func findMistake(all []introduction) string {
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
	return first.Mistake
}

type whereabouts struct {
	Rank results.Rank
	CPUs placement.Request
}

// place returns this rank's CPUs, and puts every rank's into the record.
func place(job *launch.Job, threads int, clock sys.Clock, own ownGPU, report *report) (placement.Place, error) {
	allowed, err := sys.AllowedCPUs()
	if err != nil {
		return placement.Place{}, err
	}
	host := job.Host(job.Rank())
	here := whereabouts{
		results.Rank{Rank: job.Rank(), Host: host, PID: os.Getpid(), Arch: runtime.GOARCH, CPUModel: sys.CPUModel(),
			Kernel: sys.KernelRelease(), Governor: sys.Governor(allowed[0].ID), GPU: own.description,
			Clock: results.Clock{Source: clock.Source, CostNs: clock.CostNs, ResolutionNs: clock.ResolutionNs}},
		placement.Request{Machine: cmp.Or(sys.BootID(), host), Allowed: allowed, Near: own.nearCPUs},
	}
	seats, err := consult(job, here, func(all []whereabouts) seating { return seat(placeAll(all, threads, report)) })
	if err != nil {
		return placement.Place{}, err
	}
	return seats.Places[seats.ByRank[job.Rank()]], nil
}

// seating is every rank's place, in a few bytes a rank: like hosts have the same places.
type seating struct {
	Places []placement.Place
	ByRank []int
}

func seat(places []placement.Place) (s seating) {
	numbers := map[string]int{}
	for _, place := range places {
		text := fmt.Sprintf("%+v", place)
		if _, known := numbers[text]; !known {
			numbers[text], s.Places = len(s.Places), append(s.Places, place)
		}
		s.ByRank = append(s.ByRank, numbers[text])
	}
	return s
}

func placeAll(all []whereabouts, threads int, report *report) []placement.Place {
	requests, ranks, users := make([]placement.Request, len(all)), make([]results.Rank, len(all)), map[string]int{}
	for rank := range all {
		requests[rank], ranks[rank] = all[rank].CPUs, all[rank].Rank
		if gpu := ranks[rank].GPU; gpu != nil {
			if earlier, taken := users[gpu.UUID]; taken {
				report.Warn(fmt.Sprintf("ranks %d and %d share the GPU %s", earlier, rank, gpu.UUID))
			}
			users[gpu.UUID] = rank
		}
	}
	places := placement.Plan(requests, threads)
	for rank, place := range places {
		ranks[rank].CPUs, ranks[rank].AllowedCPUs, ranks[rank].Yields = place.CPUs, place.Allowed, place.SharesCPU
		if place.ByLauncher {
			ranks[rank].Binding = "launcher"
		} else if threads > 0 {
			ranks[rank].Binding = "ginbench"
		}
	}
	report.setRanks(ranks)
	for _, warning := range placement.Warnings(places) {
		report.Warn(warning)
	}
	return places
}
