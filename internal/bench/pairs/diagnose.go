package pairs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/results/counters"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

// cause is one thing that could make some pairs slow.
type cause struct {
	kind  results.SuspectKind
	ranks []int
	hosts []string
	nic   string
	links []*Link // that it would touch
}

// causes lists, the narrowest first, each rank, NIC, host and rail, and each two hosts' link. A rank or a host
// may be slow only within a class, as with a bad cable or bad memory.
func (s *Survey) causes() (all []*cause) {
	type key struct {
		kind         results.SuspectKind
		rank         int
		host, second string
		nic          string
		class        int
	}
	known, several := map[key]*cause{}, s.severalNICs()
	add := func(k key, l *Link) {
		if known[k] == nil {
			c := &cause{kind: k.kind, hosts: []string{k.host}, nic: k.nic}
			if k.kind == results.SuspectRank {
				c.ranks = []int{k.rank}
			}
			if k.kind == results.SuspectLink {
				c.hosts = append(c.hosts, k.second)
			}
			known[k], all = c, append(all, c)
		}
		if c := known[k]; len(c.links) == 0 || c.links[len(c.links)-1] != l {
			c.links = append(c.links, l)
		}
	}
	for _, l := range s.Links {
		if l.acrossRails {
			continue
		}
		a, b, class := s.Hosts[l.Pair[0]], s.Hosts[l.Pair[1]], 1
		if l.Across {
			class = 2
			add(key{kind: results.SuspectLink, host: min(a, b), second: max(a, b)}, l)
		}
		for _, rank := range l.Pair {
			if own := s.portOf(rank); l.Across && several[own.host] {
				add(key{kind: results.SuspectNIC, host: own.host, nic: own.nic}, l)
				add(key{kind: results.SuspectRail, nic: own.nic}, l)
			}
			for _, within := range []int{0, class} {
				add(key{kind: results.SuspectHost, host: s.Hosts[rank], class: within}, l)
				add(key{kind: results.SuspectRank, rank: rank, host: s.Hosts[rank], class: within}, l)
			}
		}
	}
	// Of causes that touch the same pairs, a link says more than a host, and a host or a NIC than its only rank.
	order := map[results.SuspectKind]int{results.SuspectLink: 0, results.SuspectHost: 1, results.SuspectNIC: 2, results.SuspectRank: 3, results.SuspectRail: 4}
	slices.SortStableFunc(all, func(a, b *cause) int {
		return cmp.Or(cmp.Compare(len(a.links), len(b.links)), cmp.Compare(order[a.kind], order[b.kind]))
	})
	return all
}

// Diagnose explains the suspect pairs by as few causes as it can. A cause must have made most of its
// pairs suspect, and more than one; a rail, which a few bad NICs would look like, nearly all.
// What is left over is a link of its own.
func (s *Survey) Diagnose() []results.Suspect {
	suspects, explained := []results.Suspect{}, map[*Link]bool{}
	if !slices.ContainsFunc(s.Links, func(l *Link) bool { return l.Suspect }) {
		return suspects
	}
	if acrossRails := slices.DeleteFunc(slices.Clone(s.Links), func(l *Link) bool { return !l.acrossRails }); len(acrossRails) > 0 {
		suspects = append(suspects, s.railOnlySuspect(acrossRails))
	}
	open := func(links []*Link) []*Link {
		return slices.DeleteFunc(slices.Clone(links), func(l *Link) bool { return !l.Suspect || l.acrossRails || explained[l] })
	}
	causes := slices.DeleteFunc(s.causes(), func(c *cause) bool {
		share := float64(len(open(c.links))) / float64(len(c.links))
		return share < 0.6 || c.kind == results.SuspectRail && share < 0.9
	})
	for {
		var best *cause
		var its []*Link
		for _, c := range causes {
			if links := open(c.links); len(links) > max(len(its), 1) {
				best, its = c, links
			}
		}
		if best == nil {
			break
		}
		for _, l := range its {
			explained[l] = true
		}
		suspects = append(suspects, s.describe(best, its))
	}
	for _, l := range open(s.Links) {
		c := &cause{kind: results.SuspectLink, ranks: l.Pair[:], hosts: []string{s.Hosts[l.Pair[0]], s.Hosts[l.Pair[1]]}, links: []*Link{l}}
		suspects = append(suspects, s.describe(c, c.links))
	}
	return suspects
}

func (s *Survey) describe(c *cause, links []*Link) results.Suspect {
	suspect := results.Suspect{Kind: c.kind, Ranks: c.ranks, Hosts: c.hosts, NIC: c.nic, Pairs: len(links)}
	name := "host " + c.hosts[0]
	switch {
	case c.kind == results.SuspectNIC:
		name = fmt.Sprintf("NIC %s of host %s", c.nic, c.hosts[0])
	case c.kind == results.SuspectRail:
		name, suspect.Hosts = "the rail of "+c.nic, []string{}
	case c.kind == results.SuspectRank:
		name = fmt.Sprintf("rank %d (host %s)", c.ranks[0], c.hosts[0])
	case c.kind == results.SuspectLink && c.ranks != nil:
		name = fmt.Sprintf("the link between %s and %s", s.endOf(c.links[0], 0), s.endOf(c.links[0], 1))
	case c.kind == results.SuspectLink:
		name = fmt.Sprintf("the link between hosts %s and %s", c.hosts[0], c.hosts[1])
	}
	share := func(pairs int) string {
		if len(c.links) == 1 {
			return ""
		}
		return fmt.Sprintf(", in %d of %d pairs", pairs, len(c.links))
	}
	alive := slices.DeleteFunc(slices.Clone(links), func(l *Link) bool { return l.Failure != "" })
	suspect.Dead = len(alive) < len(links)
	if suspect.Dead {
		failed := links[slices.IndexFunc(links, func(l *Link) bool { return l.Failure != "" })]
		suspect.Reason = fmt.Sprintf("%s fails%s: %s", name, share(len(links)-len(alive)), failed.Failure)
		return suspect
	}
	slices.SortFunc(alive, func(a, b *Link) int { return cmp.Compare(a.costs()[0]+a.costs()[1], b.costs()[0]+b.costs()[1]) })
	example := alive[len(alive)/2]
	figures := func(l *Link) string {
		return fmt.Sprintf("%s us and %s GB/s", text.Figure(l.Latency.Median, 1), text.Figure(&l.BytesPerS, 1e-9))
	}
	n := s.normOf(s.classOf(example))
	var lost []results.Counter
	for _, l := range alive {
		if l.losesPackets() {
			lost = counters.Sum(lost, slices.DeleteFunc(slices.Clone(l.Counters), func(c results.Counter) bool { return !counters.IsLoss(c) }))
		}
	}
	var faults []string
	if s.exceeds(example, n) || s.fallsShort(example) || lost == nil {
		faults = append(faults, "is slow")
	}
	suspect.Reason = figures(example)
	if s.fallsShort(example) {
		suspect.Reason += fmt.Sprintf(" (%.0f%% of the line rate)", 100*s.lineRateShare(example))
	}
	if n != nil {
		suspect.Reason += ", where " + figures(n.typical) + " are usual"
	}
	if lost != nil {
		faults = append(faults, "loses packets")
		suspect.Reason += "; " + counters.Words(slices.MaxFunc(lost, func(a, b results.Counter) int { return cmp.Compare(a.Change, b.Change) }))
	}
	suspect.Reason = fmt.Sprintf("%s %s%s: %s", name, strings.Join(faults, " and "), share(len(links)), suspect.Reason)
	return suspect
}

func (s *Survey) endOf(l *Link, side int) string {
	own := s.portOf(l.Pair[side])
	if l.Across && own.nic != "" {
		return fmt.Sprintf("rank %d (host %s, %s)", l.Pair[side], own.host, own.nic)
	}
	return fmt.Sprintf("rank %d (host %s)", l.Pair[side], own.host)
}

// Rows gives a row for each pair.
func (s *Survey) Rows(like results.Row) []results.Row {
	rows := make([]results.Row, len(s.Links))
	for i, l := range s.Links {
		row, pair, rate := like, [2]int(l.Pair), l.BytesPerS
		row.Pair, row.Suspect, row.Error, row.Counters = &pair, l.Suspect, l.Failure, l.Counters
		if l.OnGPU {
			row.Options.LocalMemory, row.Options.RemoteMemory = gpu.DeviceMemory, gpu.DeviceMemory
		}
		if l.Failure == "" {
			row.Iters, row.Samples, row.TimeUS, row.BytesPerS, row.Wrong = l.Iterations, l.Iterations, l.Latency, &rate, new(int64)
		}
		rows[i] = row
	}
	return rows
}
