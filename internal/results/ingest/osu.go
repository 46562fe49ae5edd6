package ingest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

var osuColumns = map[string]column{
	"Size": {role: size}, "Iterations": {role: iterations}, "Validation": {role: validation},
	"Latency(us)": meanTime, "AvgLatency(us)": meanTime, "Overall(us)": meanTime, "TransmitSize": {role: sentSize},
	"PureComm.(us)": meanTime, "MinComm.(us)": minTime, "MaxComm.(us)": maxTime,
	"MinLatency(us)": minTime, "MaxLatency(us)": maxTime,
	"P50TailLat(us)": medianTime, "P90TailLat(us)": p90Time, "P99TailLat(us)": p99Time,
	"Bandwidth(MB/s)": byteRate(1e6), "Bi-Bandwidth(MB/s)": byteRate(1e6), "MB/s": byteRate(1e6), "Messages/s": messageRate(1),
}

var osuCollectives = map[string]string{"allreduce": "all_reduce", "allgather": "all_gather", "allgatherv": "all_gatherv",
	"all_to_all": "alltoall", "all_to_allv": "alltoallv", "all_to_allw": "alltoallw", "bcast": "broadcast"}

var osuTypes = map[string]string{"MPI_CHAR": "int8", "MPI_INT": "int32", "MPI_FLOAT": "float", "MPI_DOUBLE": "double"}

var osuOptions = []option{{"-b", "--buffer-num", "single"}, {"-t", "--num-test-calls", ""}, {"-k", "--root-rank", "fixed:0"},
	{"-l", "--in-place", noValue}, {"-q", "--partitions", ""}, {"-N", "--nhbr", ""}, {"-r", "--cuda-target", "cpu"}, {"-a", "--array-size", "32"}}

var osuMemories = map[string]string{"H": "host", "D": "device", "M": "managed", "MH": "managed", "MD": "managed"}

// memories gives the operands of OSU that say where the two buffers are.
func (c command) memories() string {
	return text.Words(list.Map(c.args, func(arg string) string { return osuMemories[arg] })...)
}

type osuTable struct {
	columnTable
	newType bool // a datatype was named after the last row, so a heading goes on with this table
	pure    bool // the times leave out the computation that a non-blocking collective overlaps
	windows *osuWindows
	said    hints
}

func (r *logReader) startOSU(l *line) bool {
	if _, title, found := strings.Cut(l.text, "OSU "); found && strings.Contains(title, " Test") && isOSUTitle(l.text, title) {
		r.openOSU(l).setTitle(title)
		return true
	}
	offset := osuHeading(l.text)
	if offset < 0 {
		return false
	}
	t, _ := r.current(l).(*osuTable)
	if t == nil || t.windows != nil || t.hasRows() && !t.newType {
		t = r.openOSU(l)
	}
	t.newType, t.decimals, t.pure = false, 2, strings.Contains(l.text, "Pure Comm.(us)")
	if t.pure {
		l.text = strings.Replace(l.text, "Overall(us)", "Ignored(us)", 1)
	}
	if strings.Contains(l.text, "Bi-Bandwidth") {
		t.template.Options.Bidirectional = true
	}
	t.readHeading(l, offset, osuColumns)
	return true
}

// isOSUTitle tells a title from a script's remark about one.
func isOSUTitle(text, title string) bool {
	return strings.Contains(title, " Test v") || strings.Contains(text, "# OSU ") && strings.HasSuffix(title, " Test")
}

// osuHeading gives the offset of the first title of a heading, or -1.
func osuHeading(text string) int {
	if !strings.Contains(text, "(us)") && !strings.Contains(text, "MB/s") {
		return -1
	}
	for _, first := range []string{"Size ", "Size\t", "Avg Latency(us)", "Overall(us)"} {
		if offset := strings.Index(text, first); offset >= 0 {
			if rest := text[offset:]; !strings.ContainsAny(rest, "|:") && (strings.Contains(rest, "Latency") || strings.Contains(rest, "Overall") || strings.Contains(rest, "MB/s")) {
				return offset
			}
		}
	}
	return -1
}

func (r *logReader) openOSU(l *line) *osuTable {
	t := &osuTable{}
	t.said = r.open(l, "osu", t)
	t.template.Transport, t.footless = "mpi", true
	return t
}

// setTitle reads what follows "OSU ", such as "MPI-CUDA Allreduce Latency Test v7.5".
func (t *osuTable) setTitle(title string) {
	title, version, _ := strings.Cut(title, " Test")
	version, _ = firstWord(version)
	t.setLibrary("osu", strings.TrimPrefix(version, "v"))
	row := &t.template
	title = strings.ToLower(title)
	for _, accelerator := range []string{"-cuda", "-rocm", "-openacc", "-sycl", "-managed"} {
		if strings.Contains(title, accelerator) {
			title = strings.Replace(title, accelerator, "", 1)
			row.Options.LocalMemory = "device"
			if accelerator == "-managed" {
				row.Options.LocalMemory = "managed"
			}
			row.Options.RemoteMemory = row.Options.LocalMemory
		}
	}
	library, title := firstWord(title)
	library, oneSided, _ := strings.Cut(library, "_")
	row.Transport = library
	row.Options.Bidirectional = strings.Contains(title, "bi-directional")
	rest := nameFrom(title, "bi-directional", "latency", "bandwidth", "personalized", "exchange", "/", "message", "rate")
	rest = strings.ReplaceAll(rest, "-", "_")
	switch {
	case strings.Contains(title, "bandwidth") || strings.Contains(title, "message rate"):
		row.Test, row.Metric, row.Op, row.Engine = "bw", results.StreamIteration, cmp.Or(oneSided, "send_recv"), rest
	case oneSided != "":
		row.Test, row.Metric, row.Op, row.Engine = "ping", results.LocalCompletion, oneSided, rest
	case rest == "" || strings.HasPrefix(rest, "multi") || rest == "persistent":
		row.Test, row.Metric, row.Op, row.Engine = "pingpong", results.HalfRoundTrip, "send_recv", rest
	default:
		name, nonBlocking := strings.CutPrefix(rest, "non_blocking_")
		row.Test, row.Metric, row.Algorithm = cmp.Or(osuCollectives[name], name, rest), results.MeanOfRanks, "library"
		if nonBlocking {
			row.Engine = "non_blocking"
		}
		if strings.Contains(name, "reduce") {
			row.Op = "sum"
		}
		return
	}
	// The title names the accelerator wherever the buffers are, and version 7 has no line about them.
	if o := &row.Options; o.LocalMemory != "" {
		o.LocalMemory, o.RemoteMemory = unknown, unknown
		if local, remote, both := strings.Cut(t.said.agreed("osu_", command.memories), " "); both {
			o.LocalMemory, o.RemoteMemory = local, remote
		}
	}
	if row.Engine != "multi" && row.Engine != "multiple" { // those run any number of pairs
		t.setRankCount(2)
	}
}

func (t *osuTable) note(l *line) {
	row := &t.template
	switch phrase := l.text; {
	case strings.Contains(phrase, "# Datatype: "), strings.HasPrefix(phrase, "Datatype: "):
		name := strings.TrimSuffix(wordAfter(phrase, "Datatype"), ".")
		row.Type, t.newType = cmp.Or(osuTypes[name], name), true
		if name == "MPI_CHAR" && row.Op != "sum" {
			row.Type = "" // plain bytes, as in the versions that do not say
		}
	case t.windows != nil && strings.Contains(phrase, "# Message Rate Profile"):
		t.windows.rates = true
	case t.windows != nil && t.windows.takeHeading(phrase):
		t.stage, t.distance, t.margin = atHeading, 0, marginOf(phrase[:strings.IndexByte(phrase, '#')])
	case strings.HasPrefix(l.whole, "FAILED: ") && !t.isOver(): // the summary of an atomic test's validation
		t.failWrongData(l.whole)
	case t.stage >= atHeading:
	case strings.Contains(phrase, "Send Buffer on "):
		row.Options.LocalMemory = strings.ToLower(wordAfter(phrase, "Send Buffer on "))
		row.Options.RemoteMemory = strings.ToLower(wordAfter(phrase, "Receive Buffer on "))
	case strings.Contains(phrase, "Rank 0 Memory on "):
		row.Options.LocalMemory = strings.ToLower(wordAfter(phrase, "Rank 0 Memory on "))
		row.Options.RemoteMemory = strings.ToLower(wordAfter(phrase, "Rank 1 Memory on "))
	case strings.Contains(phrase, "[ pairs: "):
		t.setRankCount(2 * min(smallCount(wordAfter(phrase, "pairs")), maxRanks))
		row.Options.Posts = smallCount(wordAfter(phrase, "window size"))
		if wordAfter(phrase, "window size") == "varied" {
			t.windows = &osuWindows{firstRow: map[int64]int{}}
		}
	case strings.Contains(phrase, "Window creation: "):
		row.Engine = text.Words(row.Engine, wordAfter(phrase, "Window creation"))
	case strings.Contains(phrase, "Synchronization: "):
		row.Engine = text.Words(row.Engine, wordAfter(phrase, "Synchronization"))
	}
}

func (t *osuTable) row(l *line, fields []string) bool {
	if t.windows != nil {
		return t.windowsRow(l, fields)
	}
	read := t.columnTable.row(l, fields)
	t.newType = t.newType && !read
	return read
}

func (t *osuTable) end() bool {
	t.warnOfShortRows()
	if launched := cmp.Or(t.said.ranks, smallCount(t.said.agreed("osu_", command.ranks))); t.record.Ranks == nil && launched > 0 {
		t.setRankCount(min(launched, maxRanks))
	}
	if t.windows != nil { // a sweep for each window
		slices.SortStableFunc(t.record.Results, func(a, b results.Row) int { return a.Options.Posts - b.Options.Posts })
	}
	rows, setting := t.record.Results, ""
	if t.pure { // records that were imported with the overall time are not comparable
		setting = "pure_comm"
	}
	if t.placeOf(sentSize) >= 0 && len(rows) > 0 && t.lastSize > 0 {
		setting = text.Words(setting, fmt.Sprintf("derived_type %.0f%% dense", 100*float64(rows[len(rows)-1].Bytes)/float64(t.lastSize)))
	}
	asked := results.Row{Engine: text.Words(t.template.Engine, setting)}
	if t.template.Options.Posts == 0 && t.windows == nil { // which is printed
		t.said.addOptions(&asked, "osu_", option{"-W", "--window-size", "64"})
	}
	t.said.addOptions(&asked, "osu_", osuOptions...)
	for i := range rows {
		rows[i].Engine = asked.Engine
	}
	return true
}
