// Package placement gives each measuring thread of a job a CPU.
package placement

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/ranges"
)

// Request is what one rank may use.
type Request struct {
	Machine string // equal for ranks that compete for CPUs
	Allowed []sys.CPU
	Near    []int // CPUs to prefer, as close to the rank's GPU
}

// Place is what one rank gets.
type Place struct {
	CPUs         []int // by thread
	Allowed      string
	ByLauncher   bool // the rank was already bound to one core
	SharesCPU    bool
	SharesCore   bool // with a thread on another of the core's CPUs
	MachineMates int  // ranks on the machine, this one included
}

type cpuKey struct {
	machine string
	id      int
}

type coreKey struct {
	machine   string
	pkg, core int
}

// Plan returns the same places on every rank. It keeps within what each rank is allowed, and takes
// a second CPU of a core only when no core is free.
func Plan(requests []Request, threads int) []Place {
	onCPU, onCore, onMachine := map[cpuKey]int{}, map[coreKey]int{}, map[string]int{}
	chosen := make([][]sys.CPU, len(requests))
	for _, rank := range leastFreeFirst(requests) {
		machine := requests[rank].Machine
		onMachine[machine]++
		distance := func(cpu sys.CPU) int {
			if slices.Contains(requests[rank].Near, cpu.ID) {
				return 0
			}
			return 1
		}
		for range threads {
			best := slices.MinFunc(requests[rank].Allowed, func(a, b sys.CPU) int {
				return cmp.Or(
					cmp.Compare(onCPU[cpuKey{machine, a.ID}], onCPU[cpuKey{machine, b.ID}]),
					cmp.Compare(onCore[coreKey{machine, a.Package, a.Core}], onCore[coreKey{machine, b.Package, b.Core}]),
					cmp.Compare(distance(a), distance(b)),
					cmp.Compare(a.Package, b.Package), cmp.Compare(a.ID, b.ID))
			})
			onCPU[cpuKey{machine, best.ID}]++
			onCore[coreKey{machine, best.Package, best.Core}]++
			chosen[rank] = append(chosen[rank], best)
		}
	}
	places := make([]Place, len(requests))
	for rank, request := range requests {
		place := Place{ByLauncher: threads > 0, MachineMates: onMachine[request.Machine]}
		var allowed []int
		for _, cpu := range request.Allowed {
			allowed = append(allowed, cpu.ID)
			place.ByLauncher = place.ByLauncher && cpu.Package == chosen[rank][0].Package && cpu.Core == chosen[rank][0].Core
		}
		place.Allowed = ranges.Format(allowed)
		for _, cpu := range chosen[rank] {
			sharers := onCPU[cpuKey{request.Machine, cpu.ID}]
			place.CPUs = append(place.CPUs, cpu.ID)
			place.SharesCPU = place.SharesCPU || sharers > 1
			place.SharesCore = place.SharesCore || onCore[coreKey{request.Machine, cpu.Package, cpu.Core}] > sharers
		}
		places[rank] = place
	}
	return places
}

func leastFreeFirst(requests []Request) []int {
	ranks := make([]int, len(requests))
	for rank := range ranks {
		ranks[rank] = rank
	}
	slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(len(requests[a].Allowed), len(requests[b].Allowed)) })
	return ranks
}

// Warnings says how the places will distort the figures.
func Warnings(places []Place) (warnings []string) {
	var onOneCPU, onOneCore []int
	for rank, place := range places {
		if place.SharesCPU {
			onOneCPU = append(onOneCPU, rank)
		} else if place.SharesCore {
			onOneCore = append(onOneCore, rank)
		}
	}
	if onOneCPU != nil {
		warnings = append(warnings, fmt.Sprintf("threads of rank %s share a CPU, so they yield while waiting and the figures "+
			"include the kernel's scheduler; give each thread a core", ranges.Format(onOneCPU)))
	}
	if onOneCore != nil {
		warnings = append(warnings, fmt.Sprintf("threads of rank %s are hardware threads of one core, and share its caches",
			ranges.Format(onOneCore)))
	}
	return warnings
}
