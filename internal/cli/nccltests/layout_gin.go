package nccltests

import (
	"fmt"
	"io"
	"strings"

	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/results"
)

// ginTable writes pingpong, ping and bw as the GIN benchmarks of nccl-tests do.
type ginTable struct {
	w, stderr io.Writer
	headed    bool
}

// Begin keeps the placement out of a layout that has no room for it.
func (t *ginTable) Begin(record *results.Record, transport string) error {
	return format.Placement(t.stderr, record, transport)
}

// End adds nothing, since the layout has no footer.
func (*ginTable) End(*results.Record) error { return nil }

// Add writes the line of one size.
func (t *ginTable) Add(rows []results.Row) (err error) {
	row, text := rows[0], ""
	if !t.headed {
		text, t.headed = ginHeading(row), true
	}
	switch o := row.Options; row.Metric {
	case results.StreamIteration:
		messages := row.Iters * int64(o.Contexts*o.Posts)
		if o.Bidirectional {
			messages *= 2
		}
		text += fmt.Sprintf("%12d  %14d  %18.3f  %20.3f\n", row.Bytes, messages, *row.BytesPerS/(1<<20), *row.MsgsPerS/1e6)
	case results.LocalCompletion:
		// The layout's figure for ping is half the time, and its readers expect that.
		text += fmt.Sprintf("%12d  %8d  %14.3f\n", row.Bytes, row.Iters, *row.TimeUS.Mean/2)
	default:
		text += fmt.Sprintf("%12d  %8d  %14.3f\n", row.Bytes, row.Iters, *row.TimeUS.Mean)
	}
	_, err = io.WriteString(t.w, text)
	return err
}

func ginHeading(row results.Row) string {
	o, streams := row.Options, row.Metric == results.StreamIteration
	test := map[string]string{"pingpong": "PING-PONG LATENCY", "ping": "PING LATENCY", "bw": "BANDWIDTH/MESSAGE RATE"}[row.Test]
	if streams && row.Op == "signal" {
		test = "MESSAGE RATE"
	}
	settings := []string{"rsm=" + o.Sharing}
	add := func(wanted bool, setting string) {
		if wanted {
			settings = append(settings, setting)
		}
	}
	add(row.Variant.Signal == "strong", "strong_signal")
	add(row.Variant.Credit == "skip", "skip_credit_check")
	add(o.Aggregate, "aggregate_requests")
	add(o.Bidirectional, "bidirectional")
	add(true, fmt.Sprintf("local mem type=%s, remote mem type=%s", o.LocalMemory, o.RemoteMemory))
	add(streams, fmt.Sprintf("ctas=%d, threads=%d", o.Contexts, o.Posts))
	add(row.Transport != "nccl" && row.Transport != "", "transport="+row.Transport+" (not NCCL's GIN)")
	add(o.Route == "lsa", "route=lsa (peer memory and not NCCL's GIN)")
	text := fmt.Sprintf("# GIN %s %s: %s\n", strings.ToUpper(row.Op), test, strings.Join(settings, ", "))
	if streams {
		return text + fmt.Sprintf("%12s  %14s  %18s  %20s\n", "Size(B)", "Num_Messages", "Bandwidth(MiB/s)", "Message_Rate(MPPS)")
	}
	return text + fmt.Sprintf("%12s  %8s  %14s\n", "Size(B)", "Iters", "Latency(us)")
}
