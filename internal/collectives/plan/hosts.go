package plan

import "slices"

// Hosts says which ranks can load and store in each other's windows. To a plan, ranks that cannot are on
// different hosts.
type Hosts struct {
	members      [][]int // by host, in the order of their lowest ranks
	host, index  []int   // by rank: its host, and its place among that host's members
	fewest, most int     // ranks on a host
	evenShares   int     // into how many parts to cut an array, for each host to deal them out evenly
}

// NewHosts takes any number for each rank that is the same for ranks of one host.
func NewHosts(keys []int) *Hosts {
	h, hostOf := &Hosts{fewest: len(keys)}, map[int]int{}
	for rank, key := range keys {
		host, seen := hostOf[key]
		if !seen {
			host, hostOf[key], h.members = len(h.members), len(h.members), append(h.members, nil)
		}
		h.host, h.index = append(h.host, host), append(h.index, len(h.members[host]))
		h.members[host] = append(h.members[host], rank)
	}
	for _, members := range h.members {
		h.fewest, h.most = min(h.fewest, len(members)), max(h.most, len(members))
	}
	overloadsARank := func(members []int) bool { return 100*roundUp(h.evenShares, len(members)) > 104*h.evenShares }
	for h.evenShares = h.most; slices.ContainsFunc(h.members, overloadsARank); {
		h.evenShares++
	}
	return h
}

// On returns the spec for ranks that lie on these hosts. With nil, no rank maps another's window.
func (s Spec) On(h *Hosts) Spec {
	s.Hosts, s.Mapped = h, h != nil && len(h.members) == 1
	return s
}

// Maps reports whether two ranks can load and store in each other's windows.
func (s Spec) Maps(a, b int) bool {
	return s.Mapped || s.Hosts != nil && s.Hosts.most > 1 && s.Hosts.host[a] == s.Hosts.host[b]
}

// impliedHosts is one host for mapped ranks, and otherwise one for each.
func (s Spec) impliedHosts() *Hosts {
	keys := make([]int, s.Ranks)
	for rank := 0; rank < s.Ranks && !s.Mapped; rank++ {
		keys[rank] = rank
	}
	return NewHosts(keys)
}

// carrier is the rank that serves a rail on a host. On a host with fewer ranks than rails, some serve several.
func (h *Hosts) carrier(host, rail int) int { return h.members[host][rail%len(h.members[host])] }

// pairings is how many ranks of one other host a rank may meet on its rails.
func (h *Hosts) pairings() int {
	if h.fewest == h.most {
		return 1
	}
	return h.most
}

// pairing tells those apart, by a number that is the same from both ends.
func (h *Hosts) pairing(a, b int) int { return (h.index[a] + h.index[b]) % h.pairings() }
