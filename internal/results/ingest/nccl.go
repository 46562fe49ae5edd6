package ingest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ginbench/ginbench/results"
)

// ncclTable reads the text of nccl-tests and rccl-tests, and ginbench's imitation of it.
type ncclTable struct {
	table
	ncclRun
	columns ncclColumns

	ranksPerProcess int
	listed          map[[2]int]int // each pid, by group and rank
	elided          bool           // someone has left ranks out of the list
	otherJobs       []results.Rank
	unfinished      *ncclTable // the table before, if this one's banner broke into it

	// pending is the start of a row that other output has broken into.
	pending     []string
	pendingLine int
}

// ncclStage gives the stage of a line that can start a table, and the offset of a heading.
func ncclStage(text string) (s stage, offset int, found bool) {
	switch {
	case strings.Contains(text, "ccl-tests version "), strings.Contains(text, "# ginbench ") && strings.Contains(text, ", transport "):
		return atVersion, 0, true
	case strings.Contains(text, "Collective test starting"):
		return atTitle, 0, true
	case strings.Contains(text, "nThread") && strings.Contains(text, "minBytes"):
		return atSettings, 0, true
	case strings.Contains(text, "Using devices"):
		return atDevices, 0, true
	case strings.Contains(text, "algbw") && strings.Contains(text, "busbw"):
		offset = max(strings.Index(text, "size"), strings.Index(text, "bytes"))
		titles := strings.Fields(text) // NVSHMEM's have their units attached
		return atHeading, offset, offset >= 0 && slices.Contains(titles, "type") && slices.Contains(titles, "algbw")
	}
	return 0, 0, false
}

func (r *logReader) startNCCL(l *line) bool {
	t, _ := r.current(l).(*ncclTable)
	stage, offset, found := ncclStage(l.text)
	if !found {
		if strings.Contains(l.text, "_perf") && !strings.Contains(l.text, "concluded") {
			r.ahead.program = collectiveNamedIn(l.text) // a script's echo of its command
		}
		return (t == nil || t.stage != atHeading) && r.startHeadless(l, t)
	}
	if t == nil || t.stage >= stage {
		t = r.openNCCL(l)
	}
	switch t.stage = stage; stage {
	case atVersion:
		t.readVersions(l.text)
	case atTitle:
		t.program = wordAfter(l.text, "starting")
	case atSettings:
		t.readSettings(l.text)
	case atHeading:
		t.cpuTime = strings.Contains(l.text, "cputime")
		t.columns = ncclColumnsOf(strings.Fields(l.text[offset:]))
		t.reachHeading(l, offset)
	}
	return true
}

func (r *logReader) openNCCL(l *line) *ncclTable {
	t := &ncclTable{listed: map[[2]int]int{}}
	if before, _ := r.current(l).(*ncclTable); before != nil && before.stage < atHeading && before.record.Ranks == nil {
		t.unfinished = before
	}
	t.said = r.open(l, "nccl-tests", t)
	t.program = t.said.program
	t.template = ncclTemplate()
	return t
}

func ncclTemplate() results.Row {
	return results.Row{Transport: "nccl", Algorithm: "library", Metric: results.MeanOfRanks,
		Options: results.Options{LocalMemory: "device", RemoteMemory: "device"}}
}

// startHeadless begins a table at a rank's line or at a row, where all above it has been lost.
func (r *logReader) startHeadless(l *line, t *ncclTable) bool {
	fresh := t == nil || t.stage > atHeading
	if fresh && strings.Contains(l.text, " Rank ") && strings.Contains(l.text, " device ") && strings.Contains(l.text, "#") {
		t = r.openNCCL(l)
		t.stage = atDevices
		t.note(l)
		return true
	}
	if !startsWithDigit(l.text) {
		return false
	}
	fields := appendFields(r.fields[:0], l.text)
	columns, ok := ncclColumnsOfRow(fields)
	if !ok {
		return false
	}
	if fresh {
		t = r.openNCCL(l)
	}
	t.stage, t.columns = atHeading, columns
	return t.row(l, fields)
}

func (t *ncclTable) readVersions(text string) {
	if strings.Contains(text, "# ginbench ") {
		word := func(name string) string { return strings.TrimSuffix(wordAfter(text, name), ",") }
		t.record.Source.Tool, t.record.Build.Version, t.record.Launcher = "ginbench", word("# ginbench "), word(" launcher ")
		t.template.Transport, t.template.Algorithm = word(" transport "), word(" variant ")
		return
	}
	library := "nccl"
	if strings.Contains(text, "rccl-tests") {
		library, t.record.Source.Tool = "rccl", "rccl-tests"
	}
	t.setLibrary(t.record.Source.Tool, wordAfter(text, "-tests version "))
	t.setLibrary(library, ncclVersion(smallCount(wordAfter(text, "ccl-library="))))
}

// ncclVersion spells out NCCL_VERSION_CODE, which had a digit less before 2.9.
func ncclVersion(code int) string {
	switch {
	case code <= 0:
		return ""
	case code < 10000:
		return fmt.Sprintf("%d.%d.%d", code/1000, code/100%10, code%100)
	}
	return fmt.Sprintf("%d.%d.%d", code/10000, code/100%100, code%100)
}

func (t *ncclTable) readSettings(text string) {
	row := &t.template
	t.ranksPerProcess = smallCount(wordAfter(text, "nThread")) * smallCount(wordAfter(text, "nGpus"))
	if warmup, ok := parseCount(wordAfter(text, "warmup iters")); ok {
		row.WarmupIters = &warmup
	}
	_, afterWarmup, _ := strings.Cut(text, "warmup iters")
	row.Iters, _ = parseCount(wordAfter(afterWarmup, " iters"))
	row.Options.Calls, row.Options.Unalign = smallCount(wordAfter(text, "agg iters")), smallCount(wordAfter(text, "unalign"))
	t.graph = smallCount(wordAfter(text, "graph")) > 0
}

func (t *ncclTable) note(l *line) {
	switch text := l.text; {
	case strings.Contains(text, "Out of bounds values"):
		if count := wordAfter(text, "values"); strings.Contains(text, "FAILED") || smallCount(count) > 0 {
			t.failWrongData(count + " out of bounds")
		}
		if strings.HasSuffix(text, "OK") || strings.HasSuffix(text, "FAILED") {
			t.stage = atFooter
		}
	case strings.Contains(text, "Avg bus bandwidth"):
		t.stage = atFooter
		if strings.Contains(text, "FAILED") {
			t.failTooSlow()
		}
	case strings.Contains(text, "Collective test concluded"):
		t.program = cmp.Or(t.program, wordAfter(text, "concluded"))
	case t.stage >= atHeading:
	case strings.Contains(text, "Rank "):
		_, rank, _ := strings.Cut(text, "Rank ")
		t.readRank(rank)
	case t.record.Ranks != nil && slices.Contains([]string{"...", "....", "…"}, strings.Trim(l.whole, "#[]<> ")):
		t.elided = true
	case strings.Contains(l.whole, "rccl-tests: Version"):
		t.record.Source.Tool = "rccl-tests"
		t.setLibrary("rccl-tests", wordAfter(l.whole, "Version"))
	case strings.Contains(text, "Blocking Enabled"):
		t.template.Options.Blocking = 1
		if strings.Contains(text, "no barrier") {
			t.template.Options.Blocking = 2
		} else if strings.Contains(text, "outer iteration") {
			t.template.Options.Blocking = 3
		}
	}
}

// readRank reads "0 Group 0 Pid 41 on host device 0 [0000:1b:00] name", of which old versions have less.
func (t *ncclTable) readRank(text string) {
	first, _ := firstWord(text)
	number, err := strconv.Atoi(first)
	if err != nil || number < 0 || !strings.Contains(text, " device ") && !strings.Contains(text, " cpu ") {
		return
	}
	rank := results.Rank{Rank: number, Host: wordAfter(text, " on "), PID: smallCount(wordAfter(text, " Pid "))}
	group := smallCount(wordAfter(text, " Group "))
	t.groups = max(t.groups, group+1)
	if _, device, onGPU := strings.Cut(text, " device "); onGPU {
		ordinal, device := firstWord(device)
		address, name, _ := strings.Cut(device, "]")
		rank.GPU = &results.GPU{Ordinal: smallCount(ordinal), PCI: strings.TrimLeft(address, " ["), Name: strings.TrimSpace(name)}
	} else {
		_, processor, _ := strings.Cut(text, " cpu ")
		cpu, model := firstWord(processor)
		rank.CPUs, rank.CPUModel = []int{smallCount(cpu)}, strings.TrimSpace(model)
		t.template.Options.LocalMemory, t.template.Options.RemoteMemory = "host", "host"
	}
	t.listRank(rank, group)
}

// cutDebugMessage takes NCCL's own output off a line, and reports whether anything is left. A row is
// printed in pieces, so a message may start in the middle of one.
func cutDebugMessage(l *line, current tableParser) bool {
	t, _ := current.(*ncclTable)
	offset := strings.Index(l.text, "CCL ")
	if t != nil && t.stage < atFooter && offset > 0 && strings.HasPrefix(strings.ToLower(l.text[offset:min(offset+11, len(l.text))]), "ccl version") {
		version, _, _ := strings.Cut(wordAfter(l.text[offset:], "ersion"), "+")
		t.setLibrary(strings.ToLower(l.text[offset-1:offset+3]), version)
	}
	kind, _ := firstWord(l.text[offset+len("CCL "):])
	if offset == 0 || kind != "INFO" && kind != "WARN" && kind != "TRACE" {
		return true
	}
	// The message starts with "host:pid:tid [device]".
	before := l.text[:max(strings.LastIndex(l.text[:offset], " ["), 0)]
	start := strings.LastIndexByte(before, ' ') + 1
	if t == nil || t.stage != atHeading || !startsWithDigit(t.margin.cut(before[:start])) {
		return false
	}
	host, _, _ := strings.Cut(before[start:], ":")
	kept := len(host) - len(strings.TrimLeft(strings.TrimPrefix(host, "N/A"), "-.0123456789"))
	for _, rank := range t.record.Ranks[:min(len(t.record.Ranks), 1)] { // rank 0 prints the rows
		if rank.Host != "" && strings.HasSuffix(host, rank.Host) {
			kept = len(host) - len(rank.Host)
		}
	}
	l.text, _, _ = strings.Cut(before[:start+kept], "[") // a message may have a time before it
	return true
}

func (t *ncclTable) end() bool {
	t.dropPending()
	if t.stage < atFooter {
		t.failCutOff()
	}
	t.separateJobs()
	t.describeCollective(t.ncclRun)
	t.checkRanks()
	t.warnOfLoneRank()
	return true
}
