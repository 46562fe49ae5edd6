package pairs

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/results"
)

// cause is one thing that could make some pairs slow.
type cause struct {
	kind  results.SuspectKind
	ranks []int
	hosts []string
	links []*Link // that it would touch
}

// causes lists, the narrowest first, each rank, each two hosts' link and each host. A rank or a host may be
// slow only within a class, as with a bad NIC or bad memory.
func (s *Survey) causes() (all []*cause) {
	type key struct {
		kind         results.SuspectKind
		rank         int
		host, second string
		class        int
	}
	known := map[key]*cause{}
	add := func(k key, l *Link) {
		if known[k] == nil {
			c := &cause{kind: k.kind, hosts: []string{k.host}}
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
		a, b, class := s.Hosts[l.Pair[0]], s.Hosts[l.Pair[1]], 1
		if l.Across {
			class = 2
			add(key{kind: results.SuspectLink, host: min(a, b), second: max(a, b)}, l)
		}
		for _, rank := range l.Pair {
			for _, within := range []int{0, class} {
				add(key{kind: results.SuspectHost, host: s.Hosts[rank], class: within}, l)
				add(key{kind: results.SuspectRank, rank: rank, host: s.Hosts[rank], class: within}, l)
			}
		}
	}
	// Of causes that touch the same pairs, a link says more than a host, and a host than its only rank.
	order := map[results.SuspectKind]int{results.SuspectLink: 0, results.SuspectHost: 1, results.SuspectRank: 2}
	slices.SortStableFunc(all, func(a, b *cause) int {
		return cmp.Or(cmp.Compare(len(a.links), len(b.links)), cmp.Compare(order[a.kind], order[b.kind]))
	})
	return all
}

// Diagnose explains the suspect pairs by as few causes as it can. A cause must have made most of its
// pairs suspect, and more than one. What is left over is a link of its own.
func (s *Survey) Diagnose() []results.Suspect {
	suspects, explained := []results.Suspect{}, map[*Link]bool{}
	if !slices.ContainsFunc(s.Links, func(l *Link) bool { return l.Suspect }) {
		return suspects
	}
	open := func(links []*Link) []*Link {
		return slices.DeleteFunc(slices.Clone(links), func(l *Link) bool { return !l.Suspect || explained[l] })
	}
	causes := slices.DeleteFunc(s.causes(), func(c *cause) bool { return 5*len(open(c.links)) < 3*len(c.links) })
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
		c := &cause{results.SuspectLink, l.Pair[:], []string{s.Hosts[l.Pair[0]], s.Hosts[l.Pair[1]]}, []*Link{l}}
		suspects = append(suspects, s.describe(c, c.links))
	}
	return suspects
}

func (s *Survey) describe(c *cause, links []*Link) results.Suspect {
	suspect := results.Suspect{Kind: c.kind, Ranks: c.ranks, Hosts: c.hosts, Pairs: len(links)}
	name := "host " + c.hosts[0]
	switch {
	case c.kind == results.SuspectRank:
		name = fmt.Sprintf("rank %d (host %s)", c.ranks[0], c.hosts[0])
	case c.kind == results.SuspectLink && c.ranks != nil:
		name = fmt.Sprintf("the link between rank %d (host %s) and rank %d (host %s)", c.ranks[0], c.hosts[0], c.ranks[1], c.hosts[1])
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
	if suspect.Dead = len(alive) < len(links); suspect.Dead {
		failed := links[slices.IndexFunc(links, func(l *Link) bool { return l.Failure != "" })]
		suspect.Reason = fmt.Sprintf("%s fails%s: %s", name, share(len(links)-len(alive)), failed.Failure)
		return suspect
	}
	slices.SortFunc(alive, func(a, b *Link) int { return cmp.Compare(a.costs()[0]+a.costs()[1], b.costs()[0]+b.costs()[1]) })
	example := alive[len(alive)/2]
	figures := func(l *Link) string {
		return fmt.Sprintf("%s us and %s GB/s", format.Figure(l.Latency.Median, 1), format.Figure(&l.BytesPerS, 1e-9))
	}
	suspect.Reason = fmt.Sprintf("%s is slow%s: %s", name, share(len(links)), figures(example))
	if n := s.normOf(example.Across); n != nil {
		suspect.Reason += ", where " + figures(n.typical) + " are usual"
	}
	return suspect
}

// Rows gives a row for each pair.
func (s *Survey) Rows(like results.Row) []results.Row {
	rows := make([]results.Row, len(s.Links))
	for i, l := range s.Links {
		row, pair, rate := like, [2]int(l.Pair), l.BytesPerS
		row.Pair, row.Suspect, row.Error = &pair, l.Suspect, l.Failure
		if l.Failure == "" {
			row.Iters, row.Samples, row.TimeUS, row.BytesPerS, row.Wrong = l.Iterations, l.Iterations, l.Latency, &rate, new(int64)
		}
		rows[i] = row
	}
	return rows
}
