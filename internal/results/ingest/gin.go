package ingest

import (
	"strings"

	"github.com/ginbench/ginbench/results"
)

var ginColumns = map[string]column{
	"Size(B)": {role: size}, "Iters": {role: iterations}, "Num_Messages": {role: iterations}, "Latency(us)": meanTime,
	"Bandwidth(MiB/s)": byteRate(mebibyte), "Message_Rate(MPPS)": messageRate(1e6),
}

type ginTable struct{ columnTable }

func (r *logReader) startGIN(l *line) bool {
	_, title, _ := strings.Cut(l.text, "GIN ")
	name, settings, titled := strings.Cut(title, ": rsm=")
	offset := strings.Index(l.text, "Size(B)")
	if !titled && (offset < 0 || !strings.Contains(l.text, "Iters") && !strings.Contains(l.text, "Num_Messages")) {
		return false
	}
	t, _ := r.current(l).(*ginTable)
	if t == nil || titled || t.stage >= atHeading {
		t = &ginTable{}
		r.open(l, "nccl-tests", t)
		t.template.Transport, t.decimals, t.footless = "nccl", 3, true
		t.setRankCount(2)
	}
	if titled {
		t.setTitle(name, settings)
		return true
	}
	t.readHeading(l, offset, ginColumns)
	return true
}

// setTitle reads a name such as "PUT_SIGNAL PING LATENCY", and the settings that follow "rsm=".
func (t *ginTable) setTitle(name, settings string) {
	row := &t.template
	op, test := firstWord(name)
	row.Op = strings.ToLower(op)
	switch {
	case strings.Contains(test, "PING-PONG"):
		row.Test, row.Metric = "pingpong", results.HalfRoundTrip
	case strings.Contains(test, "PING"):
		row.Test, row.Metric = "ping", results.LocalCompletion
	default:
		row.Test, row.Metric = "bw", results.StreamIteration
	}
	row.Variant.Credit = "check"
	if strings.Contains(row.Op, "signal") {
		row.Variant.Signal = "weak"
	}
	o := &row.Options
	for setting := range strings.SplitSeq("rsm="+settings, ",") {
		switch key, value, _ := strings.Cut(strings.TrimSpace(setting), "="); key {
		case "rsm":
			o.Sharing = strings.ToLower(value)
		case "strong_signal":
			row.Variant.Signal = "strong"
		case "skip_credit_check":
			row.Variant.Credit = "skip"
		case "aggregate_requests":
			o.Aggregate = true
		case "bidirectional":
			o.Bidirectional = true
		case "local mem type":
			o.LocalMemory = strings.ToLower(value)
		case "remote mem type":
			o.RemoteMemory = strings.ToLower(value)
		case "ctas":
			o.Contexts = smallCount(value)
		case "threads":
			o.Posts = smallCount(value)
		case "transport": // this and the route are in ginbench's own titles
			row.Transport, _ = firstWord(value)
		case "route":
			o.Route, _ = firstWord(value)
		}
	}
}

func (*ginTable) note(*line) {}

func (t *ginTable) end() bool {
	t.warnOfShortRows()
	for i := range t.record.Results {
		row := &t.record.Results[i]
		if row.Op == "signal" {
			row.Bytes = 0 // it has no payload, whatever size is printed
		}
		if row.Metric == results.LocalCompletion && row.TimeUS.Mean != nil {
			*row.TimeUS.Mean *= 2 // upstream halves a ping as if it were a round trip
		}
		if row.Kind() == results.KindBandwidth {
			row.Iters = ginIterations(row.Iters, row.Options)
		}
	}
	return true
}

func ginIterations(messages int64, o results.Options) int64 {
	if o.Contexts == 0 || o.Posts == 0 {
		return 0
	}
	if o.Bidirectional {
		messages /= 2
	}
	return messages / int64(o.Contexts) / int64(o.Posts)
}
