package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/bench/doctor"
	"github.com/ginbench/ginbench/internal/launch"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/variables"
	"github.com/ginbench/ginbench/internal/run"
	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/results"
)

var infoCommand = command{name: "info", summary: "List this host's transports, GPUs, NICs and launchers, and how to get missing ones.",
	examples: []string{"ginbench info"}, new: newInfo}

// infoTool embeds job only so that, under a launcher, a usage error is reported once.
type infoTool struct {
	job
	format string
}

func newInfo(_ command, flags *pflag.FlagSet) action {
	i := &infoTool{newJob(), "table"}
	addChoice(flags, &i.format, "format", "output format", "table", "json")
	return i
}

func (*infoTool) validate(*pflag.FlagSet) error {
	if err := doctor.CheckRoot(topology.Root()); err != nil {
		return usagef("%w", err)
	}
	return nil
}

func (i *infoTool) run(in *invocation) (int, error) {
	in.printOnce(takeInventory(in.build.Version).format(i.format))
	return run.ExitOK, nil
}

// component is something that ginbench can use. If it is missing, Detail says why and how to get it.
type component struct {
	Name      string `json:"name"`
	Available bool   `json:"available"`
	Detail    string `json:"detail"`
}

func newComponent(name, detail string, absent error) component {
	if absent != nil {
		return component{name, false, variables.Redact(absent.Error(), variables.Own())}
	}
	return component{name, true, variables.Redact(detail, variables.Own())}
}

type inventory struct {
	Version    string         `json:"version"`
	Transports []component    `json:"transports"`
	Launchers  []component    `json:"launchers"`
	GPUs       []*results.GPU `json:"gpus"`
	Topology   nicTable       `json:"topology"`
}

func takeInventory(version string) inventory {
	found := inventory{Version: version, GPUs: run.GPUs(), Topology: newNICTable(topology.Read(topology.Root()))}
	for _, t := range run.Transports() {
		detail, absent := t.Probe()
		found.Transports = append(found.Transports, newComponent(t.Name, detail, absent))
	}
	program := func(name, source string) component {
		path, err := exec.LookPath(name)
		if err != nil {
			err = errors.New("not on the PATH; it comes with " + source)
		}
		return newComponent(name, path, err)
	}
	launch.Probe(func(name, detail string, absent error) {
		found.Launchers = append(found.Launchers, newComponent(name, detail, absent))
	})
	found.Launchers = append(found.Launchers, program("mpirun", "Open MPI or MPICH"), program("srun", "Slurm"), program("ssh", "OpenSSH's client, for --hosts"))
	return found
}

func (i inventory) format(format string) string {
	if format == "json" {
		encoded, _ := json.MarshalIndent(i, "", "  ") // text and booleans always marshal
		return string(encoded) + "\n"
	}
	var page strings.Builder
	section := func(title string, components []component) {
		fmt.Fprintf(&page, "\n%s\n", title)
		for _, c := range components {
			lead := fmt.Sprintf("  %-7s %-8s ", c.Name, cmp.Or(text.If(c.Available, "found"), "missing"))
			page.WriteString(text.Wrap(lead, strings.Repeat(" ", len(lead)), text.Words(c.Detail)))
		}
	}
	fmt.Fprintf(&page, "ginbench %s\n", i.Version)
	section("Transports", i.Transports)
	section("Launchers", i.Launchers)
	var gpus []component
	for ordinal, g := range i.GPUs {
		gpus = append(gpus, component{strconv.Itoa(ordinal), true, gpuSummary(g)})
	}
	if gpus != nil {
		section("GPUs", gpus)
	}
	return page.String() + i.Topology.String()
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
		add("throttled by", strings.Join(g.Before.Throttled, " "))
	}
	return strings.Join(facts, ", ")
}
