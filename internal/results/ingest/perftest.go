package ingest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

// perftest's MB/sec is binary: later versions only renamed it.
var perftestColumns = map[string]column{
	"#bytes": {role: size}, "#iterations": {role: iterations}, "#sl": {}, "tpsaverage": messageRate(1),
	"BWaverage[MB/sec]": byteRate(mebibyte), "BWaverage[MiB/sec]": byteRate(mebibyte), "BWaverage[Gb/sec]": byteRate(1e9 / 8),
	"MsgRate[Mpps]": messageRate(1e6), "t_min[usec]": minTime, "t_max[usec]": maxTime,
	"t_typical[usec]": medianTime, "t_avg[usec]": meanTime, "t_stdev[usec]": deviation,
	"99%percentile[usec]": p99Time, "99.9%percentile[usec]": p999Time,
}

type perftestTable struct {
	columnTable
	title         string
	said          hints
	opensWithRule bool // which a filtered log may have lost
	atRule        bool // the last line was the first rule below the rows
}

func (r *logReader) startPerftest(l *line) bool {
	if r.noteGPUBuffer(l) {
		return true
	}
	title, offset := perftestTitle(l.text), strings.Index(l.text, "#bytes")
	if title == "" && (offset < 0 || !strings.Contains(l.text, "#iterations")) {
		return false
	}
	// Client and server may write to one file, so that title and heading both come twice.
	t, _ := r.current(l).(*perftestTable)
	if t != nil && title != "" && t.opensWithRule && t.atRule {
		t.stage = atHeading // that rule opened this run, and did not close the last
	}
	if t == nil || t.hasRows() || title != "" && (title != t.title || t.stage >= atHeading || t.record.Status != results.OK || r.byLabel[l.label] != t) {
		t = &perftestTable{}
		if t.said = r.open(l, "perftest", t); t.said.gpuBuffer {
			t.template.Options.LocalMemory = "device"
		}
		t.template.Transport = "verbs"
		t.setRankCount(2)
	}
	if title != "" {
		t.title, t.opensWithRule = title, isRule(r.above)
		describePerftest(&t.template, title)
		return true
	}
	t.readHeading(l, offset, perftestColumns)
	t.said.addOptions(&t.template, "ib_", perftestOptions...)
	t.decimals = 2
	if strings.HasSuffix(l.text, "[Mpps]") {
		t.decimals = 6
	}
	if r.ahead.gpuBuffer {
		t.template.Options.LocalMemory, r.ahead.gpuBuffer = "device", false
	}
	return true
}

// noteGPUBuffer looks for every message about GPU memory, since a filtered log may have kept only one.
func (r *logReader) noteGPUBuffer(l *line) bool {
	if strings.Contains(l.text, "deallocating") && strings.Contains(l.text, "GPU buffer") {
		if t, _ := r.current(l).(*perftestTable); t != nil && t.distance < far && t.template.Options.LocalMemory == "" {
			t.template.Options.LocalMemory = "device"
			for i := range t.record.Results {
				t.record.Results[i].Options.LocalMemory = "device"
			}
		}
		return true
	}
	if !containsAny(l.text, "U buffer", "Picking", "--use_") || !containsAny(l.text, "allocated GPU buffer", " bytes of GPU buffer", "Picking device No.", "--use_cuda", "--use_rocm",
		"--use_neuron", "--use_hl", "--use_mlu", "--use_musa", "--use_opencl", " bytes of MLU buffer") {
		return false
	}
	r.ahead.gpuBuffer = true
	return true
}

func perftestTitle(text string) string {
	if strings.HasSuffix(text, " Test") && containsAny(text, " BW ", " Latency ") {
		for _, verb := range []string{"RDMA_", "Send ", "Send_imm ", "Atomic "} {
			if offset := strings.Index(text, verb); offset >= 0 {
				return text[offset:]
			}
		}
	}
	return ""
}

// describePerftest reads a title such as "RDMA_Write Bidirectional BW Test".
func describePerftest(row *results.Row, title string) {
	row.Op = nameFrom(strings.ToLower(strings.TrimPrefix(title, "RDMA_")), "bidirectional", "bw", "latency", "test")
	row.Options.Bidirectional = strings.Contains(strings.ToLower(title), " bidirectional ")
	switch {
	case strings.Contains(title, " BW "):
		row.Test, row.Metric = "bw", results.StreamIteration
	case strings.HasPrefix(row.Op, "read"), strings.HasPrefix(row.Op, "atomic"):
		row.Test, row.Metric = "ping", results.LocalCompletion // perftest halves only the others
	default:
		row.Test, row.Metric = "pingpong", results.HalfRoundTrip
	}
}

var perftestEvents = option{"-e", "--events", noValue}

// perftestOptions are those that the banner does not show, or not as a choice.
var perftestOptions = []option{{"-m", "--mtu", ""}, {"-I", "--inline_size", ""}, {"-Q", "--cq-mod", ""}, {"-o", "--outs", ""}, {"-r", "--rx-depth", ""},
	{"", "--rate_limit", ""}, {"", "--reversed", noValue}, {"", "--use_hugepages", noValue}, {"", "--odp", noValue}, {"", "--data_validation", noValue},
	{"-C", "--report-cycles", noValue}, // which are printed under the heading of microseconds
	{"-S", "--sl", "0"}, {"-T", "--tos", ""}, {"", "--tclass", "0"}, {"", "--rate_units", ""}, {"", "--burst_size", ""}, {"", "--latency_gap", "0"},
	{"", "--recv_post_list", "1"}, {"", "--mr_per_qp", noValue}, {"", "--use-null-mr", noValue}, {"", "--use_old_post_send", noValue},
	{"", "--disable_pcie_relaxed", noValue}, {"", "--cuda_mem_type", "0"}, {"", "--use_data_direct", noValue}, {"", "--gpu_touch", ""}}

// readPerftestSettings takes what setting knows of the banner. It goes in the banner's order, so that a line at a
// time gives the same key as JSON.
func readPerftestSettings(row *results.Row, setting func(name string) string) {
	add := func(flag, name string, usual ...string) {
		if value := setting(name); !slices.Contains(usual, value) {
			option{short: flag}.addTo(row, value)
		}
	}
	add("--dualport", "Dual-port", "OFF")
	row.Options.Contexts = cmp.Or(smallCount(setting("Number of qps")), row.Options.Contexts)
	if connection := setting("Connection type"); connection != "RC" && !strings.Contains(row.Engine, connection) {
		row.Engine = text.Words(connection, row.Engine)
	}
	add("--use-srq", "Using SRQ", "OFF")
	if row.Test == "bw" {
		add("-t", "TX depth", "128")
	}
	add("-l", "Post List")
	add("--recv_post_list", "Recv Post List")
	add("-Q", "CQ Moderation", "1", "100")
	if row.Test == "bw" {
		add("-I", "Max inline data", "0")
	}
	if setting("Use ROCm memory") == "ON" || setting("Use CUDA memory") == "ON" || setting("Use MUSA memory") == "ON" {
		row.Options.LocalMemory = "device"
	}
}

func isRule(text string) bool { return strings.HasSuffix(text, "--------") }

func (t *perftestTable) note(l *line) {
	if t.stage >= atHeading {
		t.atRule = false
		if t.stage == atHeading && t.hasRows() && t.distance < far && isRule(l.text) {
			t.stage, t.atRule = atFooter, true
		}
		return
	}
	if device := wordAfter(l.text, "Device "); device != "" && strings.Contains(l.text, "Dual-port") {
		t.template.Provider = device
	}
	if strings.Contains(l.text, "Test with events") {
		perftestEvents.addTo(&t.template, "on")
	}
	readPerftestSettings(&t.template, func(name string) string {
		return text.If(!strings.Contains(l.text, "Recv "+name), strings.TrimSuffix(wordAfter(l.text, name), "[B]"))
	})
}

// perftestVerdicts may follow a whole table. They go to standard error, so they can also land on the end of a row.
var perftestVerdicts = []struct {
	start string
	kind  results.FailureKind
}{
	{"VALIDATION: FAILED", results.FailureWrongData}, {"VALIDATION: ERROR", results.FailureOther},
	{"Error: BW result is below", results.FailureTooSlow}, {"Error: Msg rate", results.FailureTooSlow},
	{"Failed to close connection", results.FailureOther}, {"Failed to destroy resources", results.FailureOther},
	{"Couldn't destroy all", results.FailureOther}, {"Failed to sync ", results.FailureOther},
}

func (t *perftestTable) row(l *line, fields []string) bool {
	for _, verdict := range perftestVerdicts {
		if offset := strings.Index(l.whole, verdict.start); offset >= 0 {
			t.fail(verdict.kind, l.whole[offset:])
			if before, _, inText := strings.Cut(l.text, verdict.start); inText && startsWithDigit(t.margin.cut(before)) {
				t.columnTable.row(l, appendFields(nil, t.margin.cut(before)))
			}
			return true
		}
	}
	read := t.columnTable.row(l, fields)
	if read {
		t.stage, t.atRule = atHeading, false
	}
	return read
}

func (t *perftestTable) end() bool {
	t.warnOfShortRows()
	// With --run_infinitely one size is reported again and again, and the table is never closed.
	rows := t.record.Results
	endless := len(rows) > 1 && rows[0].Bytes == rows[len(rows)-1].Bytes || t.said.agreed("ib_", option{"", "--run_infinitely", noValue}.value) == "on"
	if t.stage != atFooter && !endless {
		t.failCutOff()
	}
	return true
}
