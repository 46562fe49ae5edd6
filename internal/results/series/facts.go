package series

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unique"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/units"
	"github.com/ginbench/ginbench/results"
)

// RankFact is something that a record says of each rank. It is empty where it is unknown.
type RankFact struct {
	Name string
	Of   func(*results.Rank) string
}

// NodeFacts are the hardware and the software of a rank's node.
var NodeFacts = []RankFact{
	{"cpu model", func(r *results.Rank) string { return r.CPUModel }},
	{"kernel", func(r *results.Rank) string { return r.Kernel }},
	{"governor", func(r *results.Rank) string { return r.Governor }},
	{"gpu", func(r *results.Rank) string { return cmp.Or(r.GPU, &results.GPU{}).Name }},
	{"gpu driver", func(r *results.Rank) string { return cmp.Or(r.GPU, &results.GPU{}).Driver }},
	{"cuda", func(r *results.Rank) string { return cmp.Or(r.GPU, &results.GPU{}).CUDA }},
}

// The facts that code asks for by name.
const hostsFact, sharedCPUsFact = "hosts", "affinity: shared cpus"

// LabelFact names the fact that holds a label.
func LabelFact(key string) string { return "label " + key }

var placementFacts = []RankFact{
	{hostsFact, func(r *results.Rank) string { return r.Host }},
	{"clock", func(r *results.Rank) string { return r.Clock.Source }},
	{"affinity: bound by", func(r *results.Rank) string { return r.Binding }},
	{"affinity: allowed cpus", func(r *results.Rank) string { return r.AllowedCPUs }},
	{"affinity: cpus", func(r *results.Rank) string { return strings.Trim(fmt.Sprint(r.CPUs), "[]") }},
}

// factsOf leaves out what differs in every launch, such as job ids and pids.
func factsOf(record *results.Record) map[string]string {
	facts := map[string]string{}
	set := func(name, value string) {
		if value != "" {
			facts[unique.Make(name).Value()] = unique.Make(value).Value() // thousands of launches have the same
		}
	}
	distinct := func(name string, values []string) {
		set(name, strings.Join(list.Set(list.Where(values, func(value string) bool { return value != "" })), ", "))
	}
	if record.Source != nil && record.Source.Tool != "ginbench" {
		set("tool", record.Source.Tool)
	}
	set("version", record.Build.Version)
	set("go", record.Build.Go)
	set("launcher", record.Launcher)
	for name, version := range record.Build.Libraries {
		set("library "+name, version)
	}
	for name, value := range record.Labels {
		set(LabelFact(name), value)
	}
	for name, value := range record.Environment {
		if !strings.HasSuffix(name, "_ID") && name != "SLURM_JOB_NODELIST" {
			set(name, value)
		}
	}
	for _, fact := range slices.Concat(placementFacts, NodeFacts) {
		values := make([]string, len(record.Ranks))
		for i := range record.Ranks {
			values[i] = fact.Of(&record.Ranks[i])
		}
		distinct(fact.Name, values)
	}
	if slices.ContainsFunc(record.Ranks, func(r results.Rank) bool { return r.Yields }) {
		set(sharedCPUsFact, "yes")
	}
	settings := map[string][]string{}
	for _, rank := range record.Ranks {
		if rank.NIC != nil {
			for _, s := range rank.NIC.Settings() {
				settings[s.Name] = append(settings[s.Name], strconv.Itoa(s.Value))
			}
		}
	}
	for name, values := range settings {
		distinct("nic "+name, values)
	}
	providers, putOrders := make([]string, len(record.Results)), make([]string, len(record.Results))
	choices := map[string][]string{} // by test
	for i := range record.Results {
		row := &record.Results[i]
		providers[i], putOrders[i] = row.Provider, row.Options.PutOrder
		if row.Options.AutoAlgorithm && (i == 0 || row.Algorithm != record.Results[i-1].Algorithm) {
			choices[row.Test] = append(choices[row.Test], row.Algorithm+" from "+units.Size(row.Bytes))
		}
	}
	distinct("provider", providers)
	distinct("put order", putOrders)
	for test, chosen := range choices {
		distinct("algorithm of "+test, chosen)
	}
	return facts
}
