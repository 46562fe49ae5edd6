package format

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ginbench/ginbench/internal/results/counters"
	"github.com/ginbench/ginbench/internal/results/linerate"
	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/units"
	"github.com/ginbench/ginbench/results"
)

// nicLine follows a rank's placement line.
func nicLine(rank results.Rank) string {
	nic := rank.NIC
	if nic == nil {
		return ""
	}
	facts := []string{text.Printable(nic.Name)}
	if nic.GbitPerS != nil {
		facts = append(facts, text.Words(strconv.FormatFloat(*nic.GbitPerS, 'f', -1, 64), "Gb/s", text.Printable(nic.LinkLayer)))
	}
	if nic.Virtual {
		facts = append(facts, "virtual")
	}
	if nic.Distance != "" && rank.GPU != nil {
		facts = append(facts, text.Printable(nic.Distance)+" from the gpu")
	} else if nic.Distance != "" {
		facts = append(facts, text.Printable(nic.Distance)+" from the cpu")
	}
	for _, setting := range nic.Settings() {
		facts = append(facts, setting.String())
	}
	return "#   nic " + strings.Join(facts, "  ") + "\n"
}

func hasLineRate(row results.Row) bool { return row.LineRateShare != nil }

func lineRateCell(row results.Row) string {
	if row.LineRateShare == nil {
		return "-"
	}
	return fmt.Sprintf("%.1f", 100**row.LineRateShare)
}

// where names a row among those of a record.
func where(row *results.Row) string {
	switch {
	case row.Pair != nil:
		return fmt.Sprintf("between ranks %d and %d", row.Pair[0], row.Pair[1]) + through(row)
	case row.MoE != nil && row.Count != nil:
		return fmt.Sprintf("at %d tokens", *row.Count)
	case hasSize(*row):
		return "at " + units.Size(row.Bytes) + " bytes"
	}
	return "in " + text.Printable(title(*row))
}

// CounterLines gives each counter that moved, where it moved most. Rows that ran at one time have the same
// reading, so a sum would count it twice.
func CounterLines(rows []results.Row) (lines []string) {
	const maxLines = 20
	type reading struct {
		results.Counter
		row *results.Row
	}
	var all []reading
	for i := range rows {
		all = append(all, list.Map(rows[i].Counters, func(c results.Counter) reading { return reading{c, &rows[i]} })...)
	}
	byChange := func(a, b reading) int { return cmp.Compare(a.Change, b.Change) }
	ids, readings := list.Group(all, func(r reading) [3]string { return counters.ID(r.Counter) })
	peaks := list.Map(ids, func(id [3]string) reading { return slices.MaxFunc(readings[id], byChange) })
	slices.SortStableFunc(peaks, func(a, b reading) int { return byChange(b, a) })
	// Any busy fabric is congested somewhere, which must not crowd out a fault.
	_, congested := list.Group(peaks, func(r reading) bool { return counters.IsCongestion(r.Name) })
	for _, p := range append(congested[false], congested[true]...)[:min(len(peaks), maxLines)] {
		line, own := text.Printable(counters.Words(p.Counter))+" "+where(p.row)+underLoad(*p.row), readings[counters.ID(p.Counter)]
		places := list.Set(list.Map(own, func(r reading) string { return where(r.row) }))
		if others := len(places) - 1; others > 0 && own[0].row.Kind() == results.KindPair {
			line += "; also in " + text.Count(others, "other pair", "other pairs")
		} else if others > 0 {
			line += "; also at " + text.Count(others, "other size", "other sizes")
		}
		lines = append(lines, line)
	}
	if len(peaks) > maxLines {
		lines = append(lines, fmt.Sprintf("and %d more, which the record has", len(peaks)-maxLines))
	}
	return lines
}

// network gives, for the end of a table, what the NICs say of its figures.
func network(rows []results.Row) (out string) {
	var highest *results.Row
	for i := range rows {
		if linerate.Exceeded(&rows[i]) && (highest == nil || *rows[i].LineRateShare > *highest.LineRateShare) {
			highest = &rows[i]
		}
	}
	if highest != nil {
		out = fmt.Sprintf("# above the line rate, with %s%% %s: the data did not all cross the wire\n", lineRateCell(*highest), where(highest))
	}
	if lines := CounterLines(rows); lines != nil {
		out += "# counters that moved, which other jobs can move too:\n#   " + strings.Join(lines, "\n#   ") + "\n"
	}
	return out
}
