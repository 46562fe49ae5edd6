package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ginbench/ginbench/internal/results/counters"
	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/internal/transport/portstats"
	"github.com/ginbench/ginbench/results"
)

// A total does not say when it rose, and a year of jobs and of work on the switches leaves some on every port. So
// these are far above that.
const (
	manyFlaps  = 100    // more than the host's best port has
	manyErrors = 10_000 // and a hundred times what most of its ports have
)

// portCounts is what a port's counters show.
type portCounts struct {
	port   *topology.Port
	totals []results.Counter // since they were reset
	moved  []results.Counter // while doctor looked
	idle   bool              // it carried next to no data meanwhile
}

func where(all []results.Counter, keep func(results.Counter) bool) []results.Counter {
	return slices.DeleteFunc(slices.Clone(all), func(c results.Counter) bool { return !keep(c) })
}

// readCounts also watches the ports for a moment, unless they are a dump's.
func (n *node) readCounts() (all []portCounts) {
	const moment, trickle = 1100 * time.Millisecond, 1 << 20 // some drivers count bytes only once a second
	ports := slices.DeleteFunc(slices.Concat(n.fabric, n.taken), func(p *topology.Port) bool { return !active(p) })
	carried := func(p *topology.Port) (total uint64, known bool) {
		if b := portstats.ReadBytes(n.tree, p.Interface); b != nil {
			total = b.Sent + b.Received
		}
		if b := portstats.ReadBytes(n.tree, p.Name()); b != nil {
			return total + b.Sent + b.Received, true
		}
		return 0, false
	}
	watch, before := portstats.OfPorts(n.tree, ports), map[*topology.Port]uint64{}
	for _, p := range ports {
		before[p], _ = carried(p)
	}
	watch.Start()
	var moved []results.Counter
	if n.tree.Root == topology.Sysfs && len(ports) > 0 {
		time.Sleep(moment)
		moved = watch.Stop().Moved
	}
	for _, p := range ports {
		own := func(c results.Counter) bool { return c.Device == p.Name() }
		after, known := carried(p)
		all = append(all, portCounts{p, where(watch.Totals(), own), where(moved, own), known && after-before[p] < trickle})
	}
	return all
}

func (n *node) checkCounters(ports []portCounts) {
	if ports == nil {
		n.skip(linkFlaps, "no active RDMA port")
		n.skip(portErrors, "no active RDMA port")
	}
	n.checkFlaps(ports)
	n.checkErrors(ports)
	n.checkPauses(ports)
}

func amounts(all []results.Counter) string {
	var words []string
	for _, c := range all {
		words = append(words, counters.Amount(c))
	}
	return strings.Join(words, ", ")
}

// remarkOn gives the totals that are not 0, which an engineer may make more of.
func (n *node) remarkOn(check string, totals []results.Counter) {
	var words []string
	for _, c := range where(totals, func(c results.Counter) bool { return c.Change > 0 }) {
		words = append(words, fmt.Sprintf("%s %s %d", c.Device, c.Name, c.Change))
	}
	if words != nil {
		n.Notes = append(n.Notes, note{Check: check, Outcome: results.Pass, Text: "since the counters were reset: " + some(words)})
	}
}

func isFlap(c results.Counter) bool { return c.Name == "link_downed" || c.Name == counters.CarrierLost }

func (n *node) checkFlaps(ports []portCounts) {
	const try = "reseat or replace its cable and transceivers; once that is done, reset the counters with perfquery -R or a reboot"
	worst, counts := map[*topology.Port]results.Counter{}, []int64{}
	var unread []string
	for _, p := range ports {
		if flaps := where(p.totals, isFlap); len(flaps) == 0 {
			unread = append(unread, p.port.Name())
		} else {
			worst[p.port] = slices.MaxFunc(flaps, func(a, b results.Counter) int { return int(a.Change - b.Change) })
			counts = append(counts, worst[p.port].Change)
		}
	}
	best := int64(0)
	if len(counts) > 1 {
		best = slices.Min(counts)
	}
	for _, p := range ports {
		if c, now := worst[p.port], where(p.moved, isFlap); len(now) > 0 {
			n.find(linkFlaps, drain, p.port.Name(), "while doctor looked, "+amounts(now), "none", try)
		} else if c.Change >= manyFlaps {
			// What all of a host's ports have in common is more likely the switches' doing.
			n.find(linkFlaps, severity(c.Change-best >= manyFlaps), p.port.Name(), counters.Amount(c), fmt.Sprint("fewer than ", manyFlaps), try)
		}
	}
	n.skipSome(linkFlaps, "no count of the times that the link went down is shown for", unread)
}

func (n *node) checkErrors(ports []portCounts) {
	isError := func(c results.Counter) bool {
		return counters.IsError(c.Name) && !isFlap(c) && !counters.IsPause(c.Name)
	}
	byName := map[string][]int64{}
	var all []results.Counter
	for _, p := range ports {
		for _, c := range where(p.totals, isError) {
			byName[c.Name], all = append(byName[c.Name], c.Change), append(all, c)
		}
	}
	standsOut := func(c results.Counter) bool {
		like := slices.Sorted(slices.Values(byName[c.Name]))
		return c.Change >= manyErrors && c.Change/100 > like[(len(like)-1)/2]
	}
	var unread []string
	full := map[string][]string{} // the ports, by what has stopped
	for _, p := range ports {
		name, totals := p.port.Name(), where(p.totals, isError)
		if len(totals) == 0 {
			unread = append(unread, name)
		}
		if now := where(where(p.moved, isError), counters.IsLoss); len(now) > 0 && p.idle {
			n.find(portErrors, advice, name, "while the port was idle, "+amounts(now), "none", "check its cable and transceivers, as with mlxlink")
		}
		if stopped := amounts(where(totals, func(c results.Counter) bool { return c.AtLeast })); stopped != "" {
			full[stopped] = append(full[stopped], name)
		}
		if odd := where(totals, func(c results.Counter) bool { return !c.AtLeast && standsOut(c) }); len(odd) > 0 {
			n.find(portErrors, advice, name, amounts(odd), "about as many as on the host's other ports", "see whether they still rise, under ginbench pairs")
		}
	}
	for _, stopped := range slices.Sorted(maps.Keys(full)) {
		n.find(portErrors, advice, strings.Join(full[stopped], ","), "counters have stopped at their largest values: "+stopped, "counters that can show new errors",
			"reset them with perfquery -R, and see whether they rise under ginbench pairs")
	}
	n.skipSome(portErrors, "no error counter is shown for", unread)
	n.remarkOn(portErrors, all)
}

// checkPauses takes pauses under load for flow control at work.
func (n *node) checkPauses(ports []portCounts) {
	const try = "check PFC and its watchdog on the switch, and look for a PCIe link or a driver that has stalled"
	isPause := func(c results.Counter) bool { return counters.IsPause(c.Name) }
	var all []results.Counter
	var unread []string
	for _, p := range ports {
		if p.port.LinkLayer != "Ethernet" && !slingshot(p.port) {
			continue
		}
		totals := where(p.totals, isPause)
		if all = append(all, totals...); len(totals) == 0 {
			unread = append(unread, p.port.Name())
		}
		if storms := where(totals, func(c results.Counter) bool { return c.Name == counters.PauseStorms && c.Change > 0 }); len(storms) > 0 {
			n.find(pauses, advice, p.port.Name(), amounts(storms), "none", try)
		} else if now := where(p.moved, isPause); len(now) > 0 && p.idle {
			n.find(pauses, advice, p.port.Name(), "while the port was idle, "+amounts(now), "none", try)
		}
	}
	if all == nil && unread == nil {
		n.skip(pauses, "no active RoCE or Slingshot port")
	}
	n.skipSome(pauses, "no count of pauses is shown, as in a dump or for a virtual function, for", unread)
	n.remarkOn(pauses, all)
}
