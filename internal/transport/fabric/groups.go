package fabric

import "slices"

// PartlyMapped is a Domain in which some ranks map each other's memory, though not all do.
type PartlyMapped interface {
	Shares(a, b int) bool
}

// MemoryGroups gives, for each rank, the lowest rank whose memory it can map.
func MemoryGroups(d Domain, ranks int) []int {
	groups := make([]int, ranks)
	if d.Traits().Mapped {
		return groups
	}
	partly, isPartly := d.(PartlyMapped)
	var lowest []int
	for rank := range groups {
		if i := slices.IndexFunc(lowest, func(other int) bool { return partly.Shares(other, rank) }); i >= 0 {
			groups[rank] = lowest[i]
		} else if groups[rank] = rank; isPartly {
			lowest = append(lowest, rank)
		}
	}
	return groups
}
