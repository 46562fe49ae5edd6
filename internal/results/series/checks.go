package series

import (
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/results"
)

// IsDoctors tells doctor's checks from those of a transport. A launch of accept has both.
func IsDoctors(c results.Check) bool { return c.Transport == "" }

// AboutGIN tells those of doctor's checks that say whether GIN can run. A host is healthy without it, so no verdict counts them.
func AboutGIN(c results.Check) bool { return IsDoctors(c) && strings.HasPrefix(c.Name, "gin/") }

// OnlyChecks is true of a launch of check or doctor, which times nothing.
func (l *Launch) OnlyChecks() bool { return len(l.Checks) > 0 && len(l.Points) == 0 }

// LatestChecks gives the last launch on each set of hosts and transport, the newest first. They are copies that have
// only doctor's checks, or only the others.
func LatestChecks(launches []*Launch, doctors bool) (latest []*Launch) {
	type subject struct{ hosts, transport, provider string }
	seen := map[subject]bool{}
	for _, l := range slices.Backward(launches) {
		part := *l
		part.Checks = list.Where(l.Checks, func(c results.Check) bool { return IsDoctors(c) == doctors })
		if len(part.Checks) == 0 {
			continue
		}
		if s := (subject{l.Facts[hostsFact], part.Checks[0].Transport, part.Checks[0].Provider}); !seen[s] {
			seen[s] = true
			latest = append(latest, &part)
		}
	}
	return latest
}
