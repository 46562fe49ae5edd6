package fabric

import (
	"errors"
	"fmt"
	"slices"
)

// Group is a Job over the ranks of another that have one colour, in their order.
//
// A job has one control channel, so a group's all-gather is one of the whole job, of which it keeps its own
// members' parts. Groups may make different numbers of them: those that are done wait in Rejoin, where they
// keep taking part. Every rank must therefore call Rejoin between a group's use of the channel and the job's.
type Group struct {
	Job     // the whole one
	colours []int
	members []int
}

// Split returns this rank's group. It does not communicate: colourOf must be the same on every rank.
func Split(job Job, colourOf func(rank int) int) *Group {
	g := &Group{Job: job}
	for rank := range job.Size() {
		g.colours = append(g.colours, colourOf(rank))
	}
	g.members = g.Members(g.Colour())
	return g
}

// Colour is that of this group.
func (g *Group) Colour() int { return g.colours[g.Job.Rank()] }

// ColourOf takes a rank of the whole job.
func (g *Group) ColourOf(rank int) int { return g.colours[rank] }

// Colours lists those of all groups, in ascending order.
func (g *Group) Colours() []int { return slices.Compact(slices.Sorted(slices.Values(g.colours))) }

// Members lists the ranks of the whole job that have a colour.
func (g *Group) Members(colour int) (ranks []int) {
	for rank, theirs := range g.colours {
		if theirs == colour {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// SizeRange gives the sizes of the smallest group and the largest.
func (g *Group) SizeRange() (smallest, largest int) {
	sizes := map[int]int{}
	for _, colour := range g.colours {
		sizes[colour]++
	}
	smallest = len(g.colours)
	for _, size := range sizes {
		smallest, largest = min(smallest, size), max(largest, size)
	}
	return smallest, largest
}

// Rank implements Job.
func (g *Group) Rank() int {
	rank, _ := slices.BinarySearch(g.members, g.Job.Rank())
	return rank
}

// Size implements Job.
func (g *Group) Size() int { return len(g.members) }

// Host implements Job.
func (g *Group) Host(rank int) string { return g.Job.Host(g.members[rank]) }

// Key implements Job. Each group has keys of its own.
func (g *Group) Key(purpose string) []byte {
	return g.Job.Key(fmt.Sprintf("group %d: %s", g.Colour(), purpose))
}

// Abort ends the whole job, if that can be ended, and returns its error.
func (g *Group) Abort(cause error) error {
	if job, able := g.Job.(interface{ Abort(error) error }); able {
		return job.Abort(fmt.Errorf("as rank %d of group %d: %w", g.Rank(), g.Colour(), cause))
	}
	return cause
}

// The first byte of a part says what its rank is doing.
const gathering, rejoining = 'g', 'r'

// AllGather implements Job.
func (g *Group) AllGather(part []byte) ([][]byte, error) {
	all, err := g.Job.AllGather(append([]byte{gathering}, part...))
	if err != nil {
		return nil, err
	}
	parts := make([][]byte, len(g.members))
	for rank, member := range g.members {
		if len(all[member]) == 0 || all[member][0] != gathering {
			return nil, fmt.Errorf("rank %d has skipped an all-gather of group %d", member, g.Colour())
		}
		parts[rank] = all[member][1:]
	}
	return parts, nil
}

// Rejoin returns once every rank of every group has called it. On a nil Group it does nothing.
func (g *Group) Rejoin() error {
	for g != nil {
		all, err := g.Job.AllGather([]byte{rejoining})
		if err != nil || !slices.ContainsFunc(all, func(part []byte) bool { return len(part) == 0 || part[0] != rejoining }) {
			return err
		}
	}
	return nil
}

// SetOpener tells the handle how its domain was opened, for OpenOn.
func (h *Handle) SetOpener(open func(job Job, name string) (Domain, error)) { h.open = open }

// OpenOn opens the named transport on a group of the handle's job, with the handle's other options.
// It is collective in the group.
func (h *Handle) OpenOn(group *Group, name string) (*Handle, error) {
	if h.open == nil {
		return nil, errors.New("this transport cannot be opened on a group")
	}
	domain, err := h.open(group, name)
	if err != nil {
		return nil, err
	}
	return NewHandle(group, domain), nil
}
