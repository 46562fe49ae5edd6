package format

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/sys/ranges"
	"github.com/ginbench/ginbench/results"
)

// Placement writes where the ranks are, which is printed before any timing.
func Placement(w io.Writer, record *results.Record, transport string) error {
	var out strings.Builder
	if source := record.Source; source != nil {
		fmt.Fprintf(&out, "# %s, from %s, line %d\n", text.Printable(source.Tool), text.Printable(source.File), source.Line)
	} else {
		fmt.Fprintf(&out, "# ginbench %s, launcher %s\n", text.Printable(record.Build.Version), text.Printable(record.Launcher))
	}
	if len(record.Command) > 0 {
		fmt.Fprintf(&out, "# command %s\n", text.Printable(text.CommandLine(record.Command)))
	}
	for _, rank := range record.Ranks {
		if rank.Host == "" {
			continue // a log that does not say
		}
		cpus := ranges.Format(list.Set(rank.CPUs))
		if cpus != "" {
			cpus = "  cpu " + cpus
		}
		if cpus != "" && rank.Binding != "" { // which a log does not say
			cpus += fmt.Sprintf(" (bound by %s)", text.Printable(rank.Binding))
		}
		where := ""
		if rank.Group != nil {
			where = "  group " + integer(rank.Group) // each has a transport of its own
		} else if transport != "" {
			where = "  transport " + text.Printable(transport)
		}
		fmt.Fprintf(&out, "# rank %d  host %s  pid %d%s%s\n", rank.Rank, text.Printable(rank.Host), rank.PID, cpus, where)
		if rank.GPU != nil {
			fmt.Fprintf(&out, "#   gpu %s  %s  %s\n", text.Printable(rank.GPU.Name), text.Printable(rank.GPU.PCI), text.Printable(rank.GPU.UUID))
		}
		out.WriteString(nicLine(rank))
	}
	for _, key := range slices.Sorted(maps.Keys(record.Labels)) {
		fmt.Fprintf(&out, "# label %s=%s\n", text.Printable(key), text.Printable(record.Labels[key]))
	}
	return write(w, out.String())
}
