package links

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/internal/results/counters"
	"github.com/ginbench/ginbench/internal/results/expect"
	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/statistics"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

// GBPerS writes a rate.
func GBPerS(bytesPerS float64) string { return text.Figure(&bytesPerS, 1e-9) + " GB/s" }

// downPorts names those that lost their link during the run, and those that have none while most of their rail has.
func (j *Judge) downPorts() (suspects []results.Suspect, down map[expect.End]bool) {
	suspects, down = []results.Suspect{}, map[expect.End]bool{}
	add := func(end expect.End, dead bool, what string, incidents []results.Incident) {
		down[end] = true
		suspects = append(suspects, results.Suspect{Kind: results.SuspectNIC, Hosts: []string{end.Host}, NIC: end.NIC, Dead: dead,
			Incidents: incidents, Reason: fmt.Sprintf("NIC %s of host %s %s%s", end.NIC, end.Host, what, when(incidents))})
	}
	up := map[string]int{}
	for _, host := range j.record.Hosts {
		for _, port := range host.Ports {
			if !port.Down {
				up[port.Name]++
			}
		}
	}
	for _, host := range j.record.Hosts {
		for _, port := range host.Ports {
			if port.Down && 2*up[port.Name] >= len(j.record.Hosts) {
				add(expect.End{Host: host.Name, NIC: port.Name}, true, "is down", nil)
			}
		}
	}
	for _, use := range j.record.PortUse {
		if use.Incidents != nil {
			add(expect.End{Host: use.Host, NIC: use.Port}, false, "lost its link", use.Incidents)
		}
	}
	return suspects, down
}

func (j *Judge) describe(c candidate) results.Suspect {
	s := j.name(c)
	for _, row := range c.faulty {
		if row.Link != nil {
			s.Incidents = append(s.Incidents, row.Link.Incidents...)
		}
	}
	dead := slices.IndexFunc(c.faulty, func(row *results.Row) bool { return row.Error != "" })
	s.Pairs, s.Dead, s.Incidents = len(c.faulty), dead >= 0, merge(s.Incidents)
	share := text.If(c.links > 1, fmt.Sprintf(", in %d of %d pairs", len(c.faulty), c.links))
	if s.Dead {
		s.Reason += fmt.Sprintf(" fails%s: %s%s", share, c.faulty[dead].Error, when(s.Incidents))
		return s
	}
	fault, figures := j.fault(statistics.MedianBy(c.faulty, func(a, b *results.Row) int { return cmp.Compare(*a.BytesPerS, *b.BytesPerS) }))
	s.Reason += fmt.Sprintf(" %s%s: %s%s", fault, share, figures, when(s.Incidents))
	return s
}

// name starts the suspect's reason.
func (j *Judge) name(c candidate) results.Suspect {
	s := results.Suspect{Kind: c.kind, Hosts: []string{c.host}, Reason: "host " + c.host}
	switch {
	case c.kind == results.SuspectRank:
		s.Ranks, s.Reason = []int{c.rank}, fmt.Sprintf("rank %d (host %s)", c.rank, c.host)
	case c.kind == results.SuspectNIC:
		s.NIC, s.Reason = c.name, fmt.Sprintf("NIC %s of host %s", c.name, c.host)
	case c.kind == results.SuspectRail:
		s.Hosts, s.NIC, s.Reason = []string{}, c.name, "the rail of "+c.name
	case c.kind == results.SuspectSwitch:
		s.Hosts, s.Reason = []string{}, "the uplink of switch "+c.name
	case c.kind == results.SuspectFabric:
		s.Hosts, s.Reason = []string{}, "the fabric "+string(c.class)
	case c.kind == results.SuspectLink && c.host != "":
		s.Hosts, s.Reason = []string{c.host, c.other}, fmt.Sprintf("the link between hosts %s and %s", c.host, c.other)
	case c.kind == results.SuspectLink:
		row := c.faulty[0]
		ends := j.Ends(row)
		end := func(side int) string {
			return fmt.Sprintf("rank %d (host %s%s)", row.Pair[side], ends[side].Host, text.If(ends[0].Host != ends[1].Host && ends[side].NIC != "", ", "+ends[side].NIC))
		}
		s.Ranks, s.Hosts, s.Reason = slices.Clone(row.Pair[:]), []string{ends[0].Host, ends[1].Host}, "the link between "+end(0)+" and "+end(1)
	}
	return s
}

// fault says what is wrong with a link that works, and gives the figures that show it.
func (j *Judge) fault(row *results.Row) (fault, figures string) {
	bar, limit, expected, t := j.Bar(row), j.Limit(row), j.Link(row), j.tierOf(row)
	us := func(us float64) string { return text.Figure(&us, 1) + " us" }
	switch rate, latency := *row.BytesPerS, *row.TimeUS.Median; {
	case count(row, results.IncidentLoss) > 0 && counters.Lost(row.Counters) > 0:
		lost := list.Where(row.Counters, counters.IsLoss)
		return "loses packets", counters.Words(slices.MaxFunc(lost, func(a, b results.Counter) int { return cmp.Compare(a.Change, b.Change) }))
	case rate < limit.BytesPerS:
		return "is slow", GBPerS(rate) + ", where the limit is " + GBPerS(limit.BytesPerS)
	case rate < bar.BytesPerS && expected != nil && rate < expect.MinShare*expected.BytesPerS:
		return "is slow", fmt.Sprintf("%s, where %s allows %s", GBPerS(rate), expect.Words(expected.Part), GBPerS(expected.BytesPerS))
	case rate < bar.BytesPerS:
		return "is slow", GBPerS(rate) + ", where " + GBPerS(j.usualRate[t.Class]) + " is usual"
	case latency > limit.US:
		return "is slow", "a median latency of " + us(latency) + ", which breaks the limit"
	case latency > bar.US:
		return "is slow", "a median latency of " + us(latency) + ", where " + us(j.usualUS[t]) + " is usual"
	}
	for _, incident := range row.Link.Incidents {
		if incident.BytesPerS != nil {
			return "was slow", GBPerS(*incident.BytesPerS) + ", and " + GBPerS(*row.BytesPerS) + " at other times"
		}
	}
	return "was out for a time", GBPerS(*row.BytesPerS) + " at other times"
}
