// Package linerate sets a row's figure against the most that the line rates of its ranks' NICs allow.
package linerate

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/results"
)

// Exceeded reports whether a row's data cannot all have crossed the wire.
func Exceeded(row *results.Row) bool { return row.LineRateShare != nil && *row.LineRateShare > 1 }

// SharedMemory reports whether UCX has a lane through shared memory.
func SharedMemory(row *results.Row) bool { return sharedLane.MatchString(row.Provider) }

var sharedLane = regexp.MustCompile(`\b(sysv|posix|xpmem|cma|knem|cuda_ipc|rocm_ipc)/`)

// port is the NIC of one or more ranks.
type port struct {
	host, name string
	bytesPerS  float64
}

// network is the ranks of a row. Data crosses the wire between ranks on different sides.
type network struct {
	ports []port
	sides []int
}

// Share is the row's figure over that ceiling. It is nil for a latency, and where a rate or the traffic is unknown.
func Share(ranks []results.Rank, row *results.Row) *float64 {
	members := membersOf(ranks, row)
	if len(members) < 2 || row.BytesPerS == nil || row.TimeUS.Mean == nil && row.Pair == nil {
		return nil
	}
	var n network
	for _, rank := range members {
		if rank.NIC == nil || rank.NIC.GbitPerS == nil || *rank.NIC.GbitPerS <= 0 {
			return nil
		}
		n.ports = append(n.ports, port{rank.Host, rank.NIC.Name, *rank.NIC.GbitPerS * 1e9 / 8})
	}
	// Within a host only two RDMA ports have a wire between them. Without one, a share is given only to flag it.
	wired := n.divide(func(rank int) port { return port{host: n.ports[rank].host} })
	if !wired && strings.HasPrefix(row.Transport, "shm") {
		return nil
	}
	if !wired && members[0].NIC.LinkLayer != "" && !SharedMemory(row) {
		wired = n.divide(func(rank int) port { return n.ports[rank] })
	}
	if !wired {
		for rank := range n.sides {
			n.sides[rank] = rank
		}
	}
	share, known := n.share(row)
	// A virtual NIC may carry more than its driver claims.
	if !known || !wired && share <= 1 || wired && share > 1 && slices.ContainsFunc(members, func(r results.Rank) bool { return r.NIC.Virtual }) {
		return nil
	}
	return &share
}

func membersOf(ranks []results.Rank, row *results.Row) []results.Rank {
	switch pair := row.Pair; {
	case pair != nil && max(pair[0], pair[1]) < len(ranks):
		return []results.Rank{ranks[pair[0]], ranks[pair[1]]}
	case pair != nil || row.Options.MeasuredRanks != 0: // of which the record does not say which they are
		return nil
	case row.Group != nil:
		return slices.DeleteFunc(slices.Clone(ranks), func(r results.Rank) bool { return r.Group == nil || *r.Group != *row.Group })
	}
	return ranks
}

// divide puts the ranks with equal keys on one side, and reports whether there are several.
func (n *network) divide(key func(rank int) port) bool {
	numbers := map[port]int{}
	n.sides = make([]int, len(n.ports))
	for rank := range n.ports {
		if _, known := numbers[key(rank)]; !known {
			numbers[key(rank)] = len(numbers)
		}
		n.sides[rank] = numbers[key(rank)]
	}
	return len(numbers) > 1
}

func (n network) share(row *results.Row) (share float64, known bool) {
	switch {
	case row.Pair != nil:
		return *row.BytesPerS / n.ceiling([]flow{{0, 1}}), true
	case row.Metric == results.StreamIteration && row.Op != "signal":
		flows := flowsOf(row, len(n.ports))
		if len(row.Senders) > 0 && len(row.Senders) < len(flows) { // those within a host were left out
			flows = slices.DeleteFunc(flows, n.isLocal)
		}
		// The row has only the flows' total, of which one within a host may be most.
		return *row.BytesPerS / n.ceiling(flows), flows != nil && !slices.ContainsFunc(flows, n.isLocal)
	case row.Metric != results.SlowestRank:
		return 0, false
	}
	arraysPerS := float64(row.Bytes) * 1e6 / *row.TimeUS.Mean
	if row.Test == "sendrecv" {
		flows := slices.DeleteFunc(ring(len(n.ports)), n.isLocal)
		return arraysPerS * float64(len(flows)) / n.ceiling(flows), true
	}
	seconds := n.minTime(row)
	return arraysPerS * seconds, seconds > 0
}

// flow is a stream from one rank to another.
type flow struct{ from, to int }

func (n network) isLocal(f flow) bool { return n.sides[f.from] == n.sides[f.to] }

func ring(ranks int) (flows []flow) {
	for rank := range ranks {
		flows = append(flows, flow{rank, (rank + 1) % ranks})
	}
	return flows
}

func flowsOf(row *results.Row, ranks int) (flows []flow) {
	switch row.Options.Traffic {
	case "ring":
		return ring(ranks)
	case "incast":
		for rank := 1; rank < ranks; rank++ {
			flows = append(flows, flow{rank, 0})
		}
	case "", "pairs":
		for rank := range ranks / 2 {
			flows = append(flows, flow{rank, rank + ranks/2})
		}
	}
	for i := len(flows) - 1; i >= 0 && row.Options.Bidirectional; i-- {
		flows = append(flows, flow{flows[i].to, flows[i].from})
	}
	return flows
}

// ceiling is the most that flows can carry together. A NIC has its line rate in each direction.
func (n network) ceiling(flows []flow) float64 {
	var each, out, in float64
	senders, receivers := map[port]bool{}, map[port]bool{}
	for _, f := range flows {
		from, to := n.ports[f.from], n.ports[f.to]
		each += min(from.bytesPerS, to.bytesPerS)
		if !senders[from] {
			senders[from], out = true, out+from.bytesPerS
		}
		if !receivers[to] {
			receivers[to], in = true, in+to.bytesPerS
		}
	}
	return min(each, out, in)
}

// minTime is how long any algorithm for a collective must take for each byte of its array, given what has to enter
// or leave each side through all its NICs. It is 0 if that is unknown.
func (n network) minTime(row *results.Row) (seconds float64) {
	sides := slices.Max(n.sides) + 1
	members, rates, total := make([]float64, sides), make([]float64, sides), 0.0
	counted := make([][]port, sides)
	for rank, side := range n.sides {
		members[side]++
		if p := n.ports[rank]; !slices.Contains(counted[side], p) {
			counted[side], rates[side], total = append(counted[side], p), rates[side]+p.bytesPerS, total+p.bytesPerS
		}
	}
	ranks := float64(len(n.sides))
	for side, inside := range members {
		var arrays float64
		switch outside := (ranks - inside) / ranks; row.Test {
		case "all_reduce": // each element crosses twice for every side but one, and the sides can share that out
			arrays, seconds = 1, max(seconds, 2*float64(sides-1)/total)
		case "broadcast", "reduce":
			arrays = 1
		case "all_gather", "reduce_scatter", "hypercube":
			arrays = max(outside, 1-outside)
		case "alltoall":
			arrays = inside * outside
		case "gather", "scatter":
			arrays = 1 - outside
			if row.Root != nil && *row.Root < len(n.sides) && n.sides[*row.Root] == side {
				arrays = outside
			}
		}
		seconds = max(seconds, arrays/rates[side])
	}
	return seconds
}

// ViaCPU gives PHB or SYS for each rank whose GPU reaches its NIC through the CPU by design, and "" for the others.
// Such a rank may get half of the line rate on a sound node. The path is by design if most hosts have it in that place.
func ViaCPU(ranks []results.Rank) []string {
	type seat struct {
		place    int
		distance string
	}
	seats, onHost, atPlace, votes := make([]seat, len(ranks)), map[string]int{}, map[int]int{}, map[seat]int{}
	for i, rank := range ranks {
		seats[i].place = onHost[rank.Host]
		if rank.GPU != nil && rank.NIC != nil && (rank.NIC.Distance == "PHB" || rank.NIC.Distance == "SYS") {
			seats[i].distance = rank.NIC.Distance
		}
		onHost[rank.Host]++
		atPlace[seats[i].place]++
		votes[seats[i]]++
	}
	distances := make([]string, len(ranks))
	for i, l := range seats {
		if 2*votes[l] > atPlace[l.place] {
			distances[i] = l.distance
		}
	}
	return distances
}
