package format

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

func moeOf(row results.Row) *results.MoE { return cmp.Or(row.MoE, &results.MoE{}) }

func doorbell(row results.Row) string {
	if row.Options.Aggregate {
		return "held"
	}
	return "each"
}

// takeTurnsInMoE holds for the phases and variants of one size.
func takeTurnsInMoE(a, b results.Row) bool {
	return a.Bytes == b.Bytes && a.Cycle == b.Cycle && a.Type == b.Type && a.Options.Traffic == b.Options.Traffic &&
		(a.Op != b.Op || a.Variant != b.Variant || doorbell(a) != doorbell(b))
}

// moeColumns puts tokens and the named bandwidths in place of a collective's size and bandwidths.
func moeColumns(columns []column, rows []results.Row) (own []column) {
	rate := func(title string, pick func(*results.MoE) *float64) column {
		return column{title, 7, 0, func(r results.Row) string { return text.Figure(pick(moeOf(r)), 1e-9) }}
	}
	for _, c := range columns {
		switch c.title {
		case "algorithm", "batch", "algbw":
		case "bytes":
			own = append(own, column{"tokens", 6, 0, func(r results.Row) string { return integer(r.Count) }})
		case "op":
			own = append(own, column{c.title, len("dispatch"), 0, c.cell})
		case "iters":
			if varies(rows, doorbell) {
				own = append(own, column{"bell", 4, 0, doorbell})
			}
			own = append(own, c)
		case "max":
			own = append(own, column{c.title, c.width, 1, c.cell})
		case "busbw":
			own = append(own, rate("DeepEP", func(m *results.MoE) *float64 { return m.PerExpertBytesPerS }),
				rate("NCCL-EP", func(m *results.MoE) *float64 { return m.PerRankBytesPerS }),
				rate("offhost", func(m *results.MoE) *float64 { return m.OffHostBytesPerS }))
			if offHost := &own[len(own)-1]; offHost.cell(rows[0]) == "0" {
				offHost.spare = 1
			}
		default:
			own = append(own, c)
		}
	}
	return append(own, column{"busiest", 8, 0, busiest})
}

func busiest(row results.Row) string {
	if m := moeOf(row); m.BusiestRank != nil && m.BusiestRatio != nil {
		return fmt.Sprintf("%d %.2fx", *m.BusiestRank, *m.BusiestRatio)
	}
	return "-"
}

func moeLegend(rows []results.Row) (legend string) {
	if !slices.ContainsFunc(rows, func(r results.Row) bool { return r.Kind() == results.KindMoE }) {
		return ""
	}
	if rows[0].Variant.Signal != "" && !varies(rows, doorbell) {
		legend = cmp.Or(text.If(rows[0].Options.Aggregate, "# one doorbell for all the puts to a rank\n"), "# doorbell for each put\n")
	}
	return legend + "# GB/s of a rank: DeepEP counts a token once per expert, NCCL-EP once per rank, and offhost only what left the host\n"
}
