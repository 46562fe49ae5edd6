package format_test

import (
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/results"
)

func TestTheTableTellsWhatTheNICsSaw(t *testing.T) {
	rate := 400.0
	row := func(bytes int64, credit string, share float64, lost int64) results.Row {
		return results.Row{Test: "bw", Op: "put", Metric: results.StreamIteration, Bytes: bytes, Variant: results.Variant{Credit: credit}, LineRateShare: &share,
			Counters: []results.Counter{{Host: "n1", Device: "mlx5_0", Name: "port_xmit_wait", Change: 9000}, {Host: "n2", Device: "mlx5_3", Name: "out_of_sequence", Change: lost},
				{Host: "n2", Device: "mlx5_3", Name: "link_downed", Change: 1}}}
	}
	record := results.Record{Results: []results.Row{row(1024, "check", 0.5, 3), row(1024, "skip", 0.5, 3), row(2048, "check", 1.25, 12), row(2048, "skip", 0.9, 12)},
		Ranks: []results.Rank{{Host: "n1", GPU: &results.GPU{}, NIC: &results.NIC{Name: "mlx5_0", GbitPerS: &rate, LinkLayer: "InfiniBand", Distance: "PIX"}}}}
	var page strings.Builder
	if err := format.WholeTable(&page, &record); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"#   nic mlx5_0  400 Gb/s InfiniBand  PIX from the gpu\n", " %line", " 50.0", `
# above the line rate, with 125.0% at 2K bytes: the data did not all cross the wire
# counters that moved, which other jobs can move too:
#   n2 mlx5_3: 12 packets received out of sequence (out_of_sequence) at 2K bytes; also at 1 other size
#   n2 mlx5_3: 1 time that the link went down (link_downed) at 1K bytes; also at 1 other size
#   n1 mlx5_0: 9000 ticks spent waiting for credit to send (port_xmit_wait) at 1K bytes; also at 1 other size
`} {
		if !strings.Contains(page.String(), want) {
			t.Errorf("want %q in:\n%s", want, &page)
		}
	}
}
