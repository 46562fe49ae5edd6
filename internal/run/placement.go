package run

import (
	"cmp"
	"fmt"
	"os"
	"runtime"

	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/placement"
	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
)

type rankInfo struct {
	Rank results.Rank
	CPUs placement.Request
	NIC  nicInfo `json:",omitzero"`
}

// place returns this rank's CPUs, and puts every rank's into the record.
func place(job fabric.Job, threads int, clock sys.Clock, own ownGPU, recorder *recorder) (placement.Place, error) {
	allowed, err := sys.AllowedCPUs()
	if err != nil {
		return placement.Place{}, err
	}
	host := job.Host(job.Rank())
	here := rankInfo{
		results.Rank{Rank: job.Rank(), Host: host, PID: os.Getpid(), Arch: runtime.GOARCH, CPUModel: sys.CPUModel(),
			Kernel: sys.KernelRelease(), Governor: sys.Governor(allowed[0].ID),
			Clock: results.Clock{Source: clock.Source, CostNs: clock.CostNs, ResolutionNs: clock.ResolutionNs}},
		placement.Request{Machine: cmp.Or(sys.BootID(), host), Allowed: allowed}, nicInfo{},
	}
	if own.device != nil {
		here.Rank.GPU, here.CPUs.Near = &own.device.GPU, own.device.CPUs
	}
	if path := recorder.path; path.NIC != "" {
		here.NIC = describeNIC(topology.Read(topology.Sysfs), path.NIC, here.Rank.GPU, allowed)
		here.NIC.NIC.RDMA, here.NIC.Warnings = path.RDMA, append(here.NIC.Warnings, path.Warnings...)
		if here.CPUs.Near == nil {
			here.CPUs.Near = here.NIC.NearCPUs
		}
	}
	table, err := fabric.AllReduce(job, here, func(all []rankInfo) placeTable { return tabulate(placeAll(all, threads, recorder)) })
	if err != nil {
		return placement.Place{}, err
	}
	return table.Places[table.ByRank[job.Rank()]], nil
}

// placeTable is every rank's place, in a few bytes a rank: like hosts have the same places.
type placeTable struct {
	Places []placement.Place
	ByRank []int
}

func tabulate(places []placement.Place) (s placeTable) {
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

func placeAll(all []rankInfo, threads int, recorder *recorder) []placement.Place {
	requests, ranks, users := make([]placement.Request, len(all)), make([]results.Rank, len(all)), map[string]int{}
	for rank := range all {
		requests[rank], ranks[rank] = all[rank].CPUs, all[rank].Rank
		if gpu := ranks[rank].GPU; gpu != nil {
			if earlier, taken := users[gpu.UUID]; taken {
				recorder.Warn(fmt.Sprintf("ranks %d and %d share the GPU %s", earlier, rank, gpu.UUID))
			}
			users[gpu.UUID] = rank
		}
	}
	places := placement.Plan(requests, threads)
	for rank, place := range places {
		ranks[rank].CPUs, ranks[rank].AllowedCPUs, ranks[rank].Yields = place.CPUs, place.Allowed, place.SharesCPU
		ranks[rank].NIC = all[rank].NIC.from(place.CPUs)
		for _, warning := range all[rank].NIC.Warnings {
			recorder.Warn(text.Printable(warning))
		}
		if place.ByLauncher {
			ranks[rank].Binding = "launcher"
		} else if threads > 0 {
			ranks[rank].Binding = "ginbench"
		}
	}
	recorder.setRanks(ranks)
	for _, warning := range placement.Warnings(places) {
		recorder.Warn(warning)
	}
	return places
}
