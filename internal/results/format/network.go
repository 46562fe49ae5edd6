package format

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/ginbench/ginbench/internal/results/counters"
	"github.com/ginbench/ginbench/internal/results/linerate"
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
	type peak struct {
		results.Counter
		where  string
		ofPair bool
		places map[string]bool
	}
	var peaks []*peak
	known := map[[3]string]*peak{}
	for i := range rows {
		for _, c := range rows[i].Counters {
			key, place := [3]string{c.Host, c.Device, c.Name}, where(&rows[i])
			if known[key] == nil {
				known[key] = &peak{c, place + underLoad(rows[i]), rows[i].Kind() == results.KindPair, map[string]bool{}}
				peaks = append(peaks, known[key])
			}
			p := known[key]
			p.places[place] = true
			if c.Change > p.Change {
				p.Counter, p.where = c, place+underLoad(rows[i])
			}
		}
	}
	// Any busy fabric is congested somewhere, which must not crowd out a fault.
	slices.SortStableFunc(peaks, func(a, b *peak) int {
		if congested := counters.IsCongestion(a.Name); congested != counters.IsCongestion(b.Name) {
			if congested {
				return 1
			}
			return -1
		}
		return cmp.Compare(b.Change, a.Change)
	})
	for _, p := range peaks[:min(len(peaks), maxLines)] {
		line := text.Printable(counters.Words(p.Counter)) + " " + p.where
		if others := len(p.places) - 1; others > 0 && p.ofPair {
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

// writeNetwork writes, under a table, what the NICs say of its figures.
func writeNetwork(w io.Writer, rows []results.Row) error {
	var page strings.Builder
	var highest *results.Row
	for i := range rows {
		if linerate.Exceeded(&rows[i]) && (highest == nil || *rows[i].LineRateShare > *highest.LineRateShare) {
			highest = &rows[i]
		}
	}
	if highest != nil {
		fmt.Fprintf(&page, "# above the line rate, with %s%% %s: the data did not all cross the wire\n", lineRateCell(*highest), where(highest))
	}
	for i, line := range CounterLines(rows) {
		if i == 0 {
			page.WriteString("# counters that moved, of whole ports and hosts:\n")
		}
		page.WriteString("#   " + line + "\n")
	}
	_, err := io.WriteString(w, page.String())
	return err
}
