package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"

	"github.com/ginbench/ginbench/internal/cuda"
	"github.com/ginbench/ginbench/internal/dynlib"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/transport"
)

// component is something that ginbench can use. If it is missing, Detail says why and how to get it.
type component struct {
	Name      string `json:"name"`
	Available bool   `json:"available"`
	Detail    string `json:"detail"`
}

func newComponent(name, detail string, absent error) component {
	if absent != nil {
		return component{name, false, absent.Error()}
	}
	return component{name, true, detail}
}

type inventory struct {
	Version    string         `json:"version"`
	Transports []component    `json:"transports"`
	Launchers  []component    `json:"launchers"`
	GPUs       []*results.GPU `json:"gpus"`
}

func survey() inventory {
	found := inventory{Version: thisBuild().Version, GPUs: []*results.GPU{}}
	devices, noGPU := cuda.Devices()
	for _, device := range devices {
		description, _ := describeGPU(device)
		found.GPUs = append(found.GPUs, description)
	}
	if noGPU != nil {
		noGPU = fmt.Errorf("%w; it needs an NVIDIA GPU and its driver", noGPU)
	}
	for _, name := range transports {
		detail, absent := "built in", noGPU
		switch name {
		case "cuda":
		case "mpi":
			detail, absent = probeMPI()
		case "nccl":
			if detail, absent = gpu.ProbeNCCL(); absent == nil && noGPU != nil {
				absent = fmt.Errorf("NCCL %s is there, but %w", detail, noGPU)
			}
			detail = "NCCL " + detail + "; whether it has GIN shows when two ranks connect"
		default:
			detail, absent = transport.Probe(name)
		}
		found.Transports = append(found.Transports, newComponent(name, detail, absent))
	}
	program := func(name, source string) component {
		path, err := exec.LookPath(name)
		if err != nil {
			err = errors.New("not on the PATH; it comes with " + source)
		}
		return newComponent(name, path, err)
	}
	library, err := dynlib.Open("libpmix.so.2")
	if err != nil {
		err = errors.New("libpmix.so.2 is not on the loader's path; install libpmix for srun --mpi=pmix (Open MPI's own copy is found without it)")
	}
	found.Launchers = []component{
		{"local", true, "built in: --np N"}, {"pmi", true, "built in: MPICH's mpirun, srun --mpi=pmi2"},
		newComponent("pmix", library.Name+": Open MPI's mpirun, srun --mpi=pmix", err), {"slurm", true, "built in: srun --mpi=none"},
		program("mpirun", "Open MPI or MPICH"), program("srun", "Slurm"),
	}
	return found
}

func (i inventory) format(format string) string {
	if format == "json" {
		encoded, _ := json.MarshalIndent(i, "", "  ") // text and booleans always marshal
		return string(encoded) + "\n"
	}
	var text strings.Builder
	section := func(title string, components []component) {
		fmt.Fprintf(&text, "\n%s\n", title)
		for _, c := range components {
			line := fmt.Sprintf("  %-7s %-8s", c.Name, map[bool]string{true: "found", false: "missing"}[c.Available])
			margin := len(line)
			for word := range strings.FieldsSeq(c.Detail) {
				if len(line)+1+len(word) > 100 && len(line) > margin {
					text.WriteString(line + "\n")
					line = strings.Repeat(" ", margin)
				}
				line += " " + word
			}
			text.WriteString(line + "\n")
		}
	}
	fmt.Fprintf(&text, "ginbench %s\n", i.Version)
	section("Transports", i.Transports)
	section("Launchers", i.Launchers)
	var gpus []component
	for ordinal, g := range i.GPUs {
		gpus = append(gpus, component{strconv.Itoa(ordinal), true, gpuSummary(g)})
	}
	if gpus != nil {
		section("GPUs", gpus)
	}
	return text.String()
}

func gpuSummary(g *results.GPU) string {
	facts := []string{g.Name, g.UUID, "PCI " + g.PCI, "CUDA " + g.CUDA}
	add := func(label, value string) {
		if value != "" {
			facts = append(facts, label+" "+value)
		}
	}
	add("driver", g.Driver)
	if g.NUMANode != nil {
		add("NUMA node", strconv.Itoa(*g.NUMANode))
	}
	add("near CPUs", g.NearCPUs)
	add("NVLink to", strings.Join(g.NVLinkPeers, " "))
	if g.Before != nil {
		add("clocks", fmt.Sprintf("%d and %d MHz", g.Before.SMClockMHz, g.Before.MemoryClockMHz))
		add("held back by", strings.Join(g.Before.Throttled, " "))
	}
	return strings.Join(facts, ", ")
}
