package ingest

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/ginbench/ginbench/results"
)

var ncclTypeBytes = map[string]int64{"int8": 1, "uint8": 1, "char": 1, "f8e4m3": 1, "f8e5m2": 1, "fp8_e4m3": 1, "fp8_e5m2": 1, "half": 2, "bfloat16": 2,
	"int": 4, "int32": 4, "uint32": 4, "float": 4, "int64": 8, "uint64": 8, "double": 8}

// collectives has each name before any that is part of it.
var collectives = []string{"all_reduce", "all_gather", "reduce_scatter", "alltoallv", "alltoall", "broadcast", "sendrecv", "hypercube", "barrier",
	"reduce", "gather", "scatter"}

var separators = strings.NewReplacer("_", "", "-", "")

// collectiveNamedIn gives "" if text names none.
func collectiveNamedIn(text string) string {
	text = separators.Replace(strings.ToLower(text))
	for _, suffix := range []string{"perf", ""} {
		for _, name := range collectives {
			if strings.Contains(text, strings.ReplaceAll(name, "_", "")+suffix) {
				return name
			}
		}
	}
	return ""
}

// ncclRun is what holds for all rows of a run of nccl-tests, whether it printed text or JSON.
type ncclRun struct {
	program        string
	said           hints
	groups         int
	graph, cpuTime bool
	blankOp        bool // the heading has a redop, and the rows leave it blank
}

// engine has the settings that have no field of their own.
func (run ncclRun) engine() string {
	var words []string
	if run.graph {
		words = append(words, "graph")
	}
	if run.cpuTime {
		words = append(words, "cpu_time")
	}
	if run.groups > 1 {
		words = append(words, fmt.Sprint(run.groups, " groups"))
	}
	return strings.Join(words, " ")
}

// ncclOptions are those of nccl-tests and rccl-tests that have no field of their own.
var ncclOptions = []option{{"-a", "--average", "1"}, {"-D", "--device_implementation", "0"}, {"-V", "--device_cta_count", "16"},
	{"-H", "--host_rma_implementation", "0"}, {"-F", "--cache_flush", "0"}, {"-E", "--rotating_tensor", "0"}}

// readOptions takes from the command line what the output does not show.
func (run ncclRun) readOptions(row *results.Row, tool string) {
	value := func(short, long, usual string) string {
		return run.said.agreed("_perf", option{short, long, usual}.value)
	}
	row.Engine = run.engine()
	run.said.addOptions(row, "_perf", ncclOptions...)
	if average := value("-a", "--average", "1"); average != "" {
		row.Metric = cmp.Or(map[string]results.Metric{"0": "rank_0", "2": "fastest_rank", "3": results.SlowestRank}[average], unknown)
	}
	o := &row.Options
	registration := value("-R", "--local_register", "0")
	o.Registration = cmp.Or(map[string]string{"1": "local", "2": "symmetric"}[registration], registration)
	o.Blocking = cmp.Or(smallCount(value("-z", "--blocking", "0")), o.Blocking)
	// Three letters have had another meaning in rccl-tests.
	memory, stream := value("-Y", "--memory_type", "coarse"), value("-y", "--stream_null", "0")
	if startsWithDigit(stream) {
		option{short: "-y"}.addTo(row, stream)
	} else if stream != "coarse" {
		memory = cmp.Or(memory, stream)
	}
	if memory != "" {
		o.LocalMemory, o.RemoteMemory = memory, memory
	}
	if policy := value("-x", "--cta_policy", "0"); smallCount(policy) > 0 {
		option{short: "-x"}.addTo(row, policy)
	}
	if tool == "rccl-tests" {
		run.said.addOptions(row, "_perf", option{"-u", "--cumask", ""})
	} else {
		o.Unalign = cmp.Or(o.Unalign, smallCount(value("-u", "--unalign", "0")))
	}
}

func (d *draft) failTooSlow() {
	d.fail(results.FailureTooSlow, "the average bus bandwidth is below the minimum that was asked for")
}

// describeCollective gives the rows of nccl-tests what only the whole table tells.
func (d *draft) describeCollective(run ncclRun) {
	rows := d.record.Results
	if len(rows) == 0 {
		return
	}
	test, _, _ := strings.Cut(filepath.Base(run.program), "_perf")
	if named := collectiveNamedIn(test); run.program == "" || named != "" && !strings.HasPrefix(test, named) {
		test = named
	}
	if test == "" || test == "ginbench" {
		test = d.guessCollective(run.blankOp)
	}
	asked := d.template
	run.readOptions(&asked, d.record.Source.Tool)
	reduces := strings.Contains(test, "reduce") || test == "collective"
	for i := range rows {
		row := &rows[i]
		row.Test, row.Engine, row.Metric, row.Options = test, asked.Engine, asked.Metric, asked.Options
		if !reduces || row.Op == "none" {
			row.Op = "" // sendrecv prints a sum that it does not take
		}
		if row.Type == "none" {
			row.Type, row.Count = "", nil
		}
		if row.Wrong != nil && *row.Wrong > 0 {
			d.failWrongData(fmt.Sprintf("%d at %d bytes", *row.Wrong, row.Bytes))
		}
	}
	if d.record.Started.IsZero() {
		d.record.Started = rows[0].Finished
	}
}

func (d *draft) warnOfLoneRank() {
	var maxBytesPerS, maxBusBytesPerS float64
	for i := range d.record.Results {
		if row := &d.record.Results[i]; row.BytesPerS != nil && row.BusBytesPerS != nil {
			maxBytesPerS, maxBusBytesPerS = max(maxBytesPerS, *row.BytesPerS), max(maxBusBytesPerS, *row.BusBytesPerS)
		}
	}
	if d.hasRows() && len(d.record.Ranks) == 1 || maxBytesPerS >= 0.1e9 && maxBusBytesPerS == 0 {
		d.warnOfTable("a collective of one rank measures no communication, so it is no baseline")
	}
}

// guessCollective is for the versions of nccl-tests that do not print their name.
func (d *draft) guessCollective(blankOp bool) string {
	test, evidence := collectiveOfRows(d.record.Results, blankOp), "its figures"
	if test == "" {
		test, evidence = collectiveNamedIn(filepath.Base(d.origin.File)), "the file's name"
	}
	if test == "" {
		d.warnOfTable(`the log does not say which collective it is of: put that in the file's name, as in all_gather.log`)
	} else {
		d.warnOfTable("the log does not name its collective: " + test + " is inferred from " + evidence)
	}
	return cmp.Or(test, "collective")
}

// collectiveOfRows goes by the last size, whose figures have most digits. It gives "" if several fit.
func collectiveOfRows(rows []results.Row, blankOp bool) string {
	row, outOfPlace := &rows[len(rows)-1], &rows[max(len(rows)-2, 0)]
	elementBytes := ncclTypeBytes[row.Type]
	if elementBytes == 0 || row.Count == nil || *row.Count == 0 {
		return ""
	}
	reduces, inBlocks := row.Op != "" && row.Op != "none", row.Bytes/elementBytes > *row.Count
	// alltoall and sendrecv cannot work in place, so they check only the other placement.
	checksBoth, checksOne := row.Wrong != nil, row.Wrong == nil && outOfPlace.Wrong != nil
	busFactor := 1.0
	if row.BytesPerS != nil && row.BusBytesPerS != nil && *row.BytesPerS >= 0.1e9 {
		busFactor = *row.BusBytesPerS / *row.BytesPerS
	}
	switch {
	case busFactor == 0, row.Root != nil && inBlocks:
		return ""
	case row.Root != nil && reduces:
		return "reduce"
	case row.Root != nil:
		return "broadcast"
	case reduces && inBlocks:
		return "reduce_scatter"
	case reduces && (busFactor > 1.2 || checksBoth):
		return "all_reduce"
	case !inBlocks && checksOne && busFactor == 1:
		return "sendrecv"
	case checksOne && busFactor < 1 && !reduces, inBlocks && (checksOne || blankOp && !checksBoth):
		return "alltoall"
	case inBlocks && checksBoth && !blankOp:
		return "all_gather"
	}
	return ""
}
