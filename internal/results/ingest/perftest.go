package ingest

import (
	"strings"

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
	title string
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
	if t == nil || t.hasRows() || title != "" && (title != t.title || t.stage >= atHeading || t.record.Status != results.OK || r.byLabel[l.label] != t) {
		t = &perftestTable{}
		if r.open(l, "perftest", t).gpuBuffer {
			t.template.Options.LocalMemory = "device"
		}
		t.template.Transport = "verbs"
		t.setRankCount(2)
	}
	if title != "" {
		t.setTitle(title)
		return true
	}
	t.readHeading(l, offset, perftestColumns)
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
	if !containsAny(l.text, "allocated GPU buffer", " bytes of GPU buffer", "Picking device No.", "--use_cuda", "--use_rocm") {
		return false
	}
	r.ahead.gpuBuffer = true
	return true
}

func perftestTitle(text string) string {
	if strings.HasSuffix(text, " BW Test") || strings.HasSuffix(text, " Latency Test") {
		for _, verb := range []string{"RDMA_", "Send ", "Atomic "} {
			if offset := strings.Index(text, verb); offset >= 0 {
				return text[offset:]
			}
		}
	}
	return ""
}

// setTitle reads a title such as "RDMA_Write Bidirectional BW Test".
func (t *perftestTable) setTitle(title string) {
	t.title = title
	row := &t.template
	row.Op = nameFrom(strings.ToLower(strings.TrimPrefix(title, "RDMA_")), "bidirectional", "bw", "latency", "test")
	row.Options.Bidirectional = strings.Contains(strings.ToLower(title), " bidirectional ")
	switch {
	case strings.HasSuffix(title, " BW Test"):
		row.Test, row.Metric = "bw", results.StreamIteration
	case strings.HasPrefix(row.Op, "read"), strings.HasPrefix(row.Op, "atomic"):
		row.Test, row.Metric = "ping", results.LocalCompletion // perftest halves only the others
	default:
		row.Test, row.Metric = "pingpong", results.HalfRoundTrip
	}
}

func (t *perftestTable) note(l *line) {
	if t.stage >= atHeading {
		if t.hasRows() && strings.Contains(l.text, "--------") {
			t.stage = atFooter // the rule that follows the last row
		}
		return
	}
	row := &t.template
	if device := wordAfter(l.text, "Device "); device != "" && strings.Contains(l.text, "Dual-port") {
		row.Provider = device
	}
	if connection := wordAfter(l.text, "Connection type"); connection != "" && connection != "RC" {
		row.Engine = connection
	}
	if pairs := smallCount(wordAfter(l.text, "Number of qps")); pairs > 0 {
		row.Options.Contexts = pairs
	}
	if wordAfter(l.text, "Use ROCm memory") == "ON" || wordAfter(l.text, "Use CUDA memory") == "ON" {
		row.Options.LocalMemory = "device"
	}
}

func (t *perftestTable) row(l *line, fields []string) bool {
	read := t.columnTable.row(l, fields)
	if read {
		t.stage = atHeading
	}
	return read
}

func (t *perftestTable) end() bool {
	t.warnOfShortRows()
	if t.stage != atFooter {
		t.failCutOff()
	}
	return true
}
