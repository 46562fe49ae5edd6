package links

import (
	"cmp"
	"slices"

	"github.com/ginbench/ginbench/internal/results/expect"
	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/results"
)

// cause is one thing that could spoil some links.
type cause struct {
	kind        results.SuspectKind
	rank        int
	host, other string
	name        string       // of a NIC, a rail or a switch
	class       expect.Class // if it spoils only the links of one
}

// Of causes that touch the same links, the first here says most.
var kinds = []results.SuspectKind{results.SuspectLink, results.SuspectHost, results.SuspectNIC, results.SuspectRank,
	results.SuspectRail, results.SuspectSwitch, results.SuspectFabric}

// isShared tells the causes that belong to no host.
func (c cause) isShared() bool { return c.host == "" }

// causesOf takes the hosts that have several NICs, on which a slow NIC is not the same as a slow host.
func (j *Judge) causesOf(row *results.Row, several map[string]bool) (all []cause) {
	class, ends := j.ClassOf(row), j.Ends(row)
	add := func(c cause) {
		if !slices.Contains(all, c) {
			all = append(all, c)
		}
	}
	add(cause{kind: results.SuspectFabric, class: class})
	if class.Across() {
		add(cause{kind: results.SuspectLink, host: min(ends[0].Host, ends[1].Host), other: max(ends[0].Host, ends[1].Host)})
	}
	uplinks, _ := j.Uplinks(row)
	for side, end := range ends {
		for _, within := range []expect.Class{"", class} {
			add(cause{kind: results.SuspectHost, host: end.Host, class: within})
			add(cause{kind: results.SuspectRank, host: end.Host, rank: row.Pair[side], class: within})
		}
		if class.Across() && several[end.Host] {
			add(cause{kind: results.SuspectNIC, host: end.Host, name: end.NIC})
			add(cause{kind: results.SuspectRail, name: end.NIC})
		}
		for _, name := range uplinks[side] {
			add(cause{kind: results.SuspectSwitch, name: name})
		}
	}
	return all
}

func (j *Judge) severalNICs() map[string]bool {
	first, several := map[string]string{}, map[string]bool{}
	for _, row := range j.Rows {
		for _, end := range j.Ends(row) {
			first[end.Host] = cmp.Or(first[end.Host], end.NIC)
			several[end.Host] = several[end.Host] || end.NIC != first[end.Host]
		}
	}
	return several
}

// Suspects names the ports that lost their links, and then the fewest causes that explain the other faulty links. What
// is left over is a link of its own.
func (j *Judge) Suspects() []results.Suspect {
	suspects, down := j.downPorts()
	faulty, open := []*results.Row{}, map[*results.Row]bool{}
	for _, row := range j.Rows {
		if ends := j.Ends(row); j.State(row) == Faulty && !down[ends[0]] && !down[ends[1]] {
			faulty, open[row] = append(faulty, row), true
		}
	}
	if len(faulty) == 0 {
		return suspects
	}
	marginal := map[expect.Class][]*results.Row{}
	blame := func(c candidate) {
		if c.isShared() && c.kind != results.SuspectLink || slices.ContainsFunc(c.faulty, j.standsOut) {
			suspects = append(suspects, j.describe(c))
			return
		}
		for _, row := range c.faulty {
			marginal[j.ClassOf(row)] = append(marginal[j.ClassOf(row)], row)
		}
	}
	for candidates := j.candidates(open); ; {
		var best candidate
		for i := range candidates {
			c := &candidates[i]
			c.faulty = slices.DeleteFunc(c.faulty, func(row *results.Row) bool { return !open[row] })
			if len(c.faulty) > max(len(best.faulty), 1) && j.isSingledOut(c) {
				best = *c
			}
		}
		if best.faulty == nil {
			break
		}
		blame(best)
		for _, row := range best.faulty {
			delete(open, row)
		}
	}
	for _, row := range faulty {
		if open[row] {
			blame(candidate{cause{kind: results.SuspectLink}, []*results.Row{row}, 1})
		}
	}
	for _, class := range expect.Classes {
		if rows := marginal[class]; rows != nil {
			all := list.Where(j.Rows, func(row *results.Row) bool { return j.ClassOf(row) == class })
			suspects = append(suspects, j.describe(candidate{cause{kind: results.SuspectFabric, class: class}, rows, len(all)}))
		}
	}
	return suspects
}

// standsOut is false for a faulty link that is only a little under its expected rate, and as fast as is usual. Where a
// whole cluster is near that mark, chance decides which links miss it, so they are no host's fault.
func (j *Judge) standsOut(row *results.Row) bool {
	const near = 0.9
	usual, _ := j.Usual(row)
	if row.Error != "" || usual == 0 || j.Limit(row).MissedBy(row) {
		return true
	}
	bar, rate := j.Bar(row), *row.BytesPerS
	for _, incident := range cmp.Or(row.Link, &results.Link{}).Incidents {
		rate = min(rate, *cmp.Or(incident.BytesPerS, new(float64)))
	}
	return rate < max(near*max(usual, bar.BytesPerS), usual/(1+j.Threshold), j.Limit(row).BytesPerS) || *row.TimeUS.Median > bar.US
}

// candidate is a cause, with the faulty links among all that it touches.
type candidate struct {
	cause
	faulty []*results.Row
	links  int
}

// candidates come narrowest first. A cause must have spoilt 60% of its links, and one that hosts share 90%. A fault
// that comes and goes spoils only the links that were measured meanwhile.
func (j *Judge) candidates(faulty map[*results.Row]bool) (all []candidate) {
	places, several := map[cause]int{}, j.severalNICs()
	for _, row := range j.Rows {
		for _, c := range j.causesOf(row, several) {
			if _, known := places[c]; !known {
				places[c], all = len(all), append(all, candidate{cause: c})
			}
			its := &all[places[c]]
			its.links++
			if faulty[row] {
				its.faulty = append(its.faulty, row)
			}
		}
	}
	all = slices.DeleteFunc(all, func(c candidate) bool {
		share := float64(len(c.faulty)) / float64(c.links)
		if c.isShared() {
			return share < 0.9
		}
		return len(c.faulty) < 2 || share < 0.6 && slices.ContainsFunc(c.faulty, j.neverWorked)
	})
	slices.SortStableFunc(all, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.links, b.links), cmp.Compare(slices.Index(kinds, a.kind), slices.Index(kinds, b.kind)))
	})
	return all
}

func (j *Judge) neverWorked(row *results.Row) bool {
	if row.Error != "" {
		return row.Link == nil || row.Link.Tries <= 2
	}
	return j.Bar(row).MissedBy(row)
}

// isSingledOut reports whether the faulty links lead to enough different ends to tell the cause from those.
func (j *Judge) isSingledOut(c *candidate) bool {
	hosts, ranks := map[string]bool{}, map[int]bool{}
	for _, row := range c.faulty {
		for side, end := range j.Ends(row) {
			hosts[end.Host], ranks[row.Pair[side]] = true, true
		}
	}
	switch c.kind {
	case results.SuspectLink:
		return true
	case results.SuspectRank:
		return len(ranks) > 2
	}
	return len(hosts) > 2 || len(hosts) == 1 && !c.isShared()
}
