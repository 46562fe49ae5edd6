package acceptance

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/ginbench/ginbench/internal/results/expect"
	"github.com/ginbench/ginbench/internal/results/links"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/sys/ranges"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/stats"
)

// coverage names the GPUs and ports that carried no checked traffic. It returns a node for each host, still without a verdict.
func (j *judge) coverage() (nodes []results.Node) {
	through, gpus := j.used()
	uses, gaps := map[expect.End]results.PortUse{}, map[string][]string{}
	for _, use := range j.record.PortUse {
		uses[expect.End{Host: use.Host, NIC: use.Port}] = use
	}
	devices := 0
	for _, host := range j.record.Hosts {
		node := results.Node{Host: host.Name, Node: cmp.Or(host.Node, host.Name)}
		miss := func(part, why string) {
			node.Uncovered, gaps[part+why] = append(node.Uncovered, part), append(gaps[part+why], host.Name)
		}
		for _, gpu := range host.GPUs {
			if !slices.ContainsFunc(gpus[host.Name], func(used *results.GPU) bool { return expect.Same(&gpu, used) }) {
				miss("GPU "+gpu.PCI, "")
			}
		}
		for _, port := range host.Ports {
			if len(j.record.Hosts) == 1 {
				miss(port.Name, " (which needs a second host)")
				continue
			}
			end := expect.End{Host: host.Name, NIC: port.Name}
			rail, payload := j.rail(end, through[end])
			node.Rails = append(node.Rails, rail)
			switch counted := uses[end].PairsBytes; {
			case payload == 0:
				miss(port.Name, "")
			case port.RDMA && gpus[host.Name] != nil && !slices.ContainsFunc(through[end], expect.OnGPU):
				miss(port.Name, " (from GPU memory)")
			case counted == nil:
				miss(port.Name, " (its counters cannot be read)")
			case *counted < payload:
				miss(port.Name, " (its counters do not show the traffic)")
			}
		}
		nodes, devices = append(nodes, node), devices+len(host.GPUs)+len(node.Rails)
	}
	if !j.finished(results.StagePairs) {
		return nodes
	}
	const name, required = "Coverage", "every GPU and every port of the fabric carries checked traffic"
	if len(gaps) > 0 {
		j.add(name, results.CannotTell, "not covered: "+onHosts(gaps), required)
	} else if devices > 0 {
		j.add(name, results.Accepted, fmt.Sprint("all ", devices), required)
	}
	j.collectivesTookThePorts()
	return nodes
}

func onHosts(hostsOf map[string][]string) string {
	var all []string
	for _, part := range slices.Sorted(maps.Keys(hostsOf)) {
		all = append(all, part+" on "+ranges.HostList(hostsOf[part]))
	}
	return firstFew(all)
}

// used gives the pairs that went through each port, and each host's GPUs whose memory carried checked traffic.
func (j *judge) used() (through map[expect.End][]*results.Row, gpus map[string][]*results.GPU) {
	through, gpus = map[expect.End][]*results.Row{}, map[string][]*results.GPU{}
	all := slices.ContainsFunc(j.record.Results, func(row results.Row) bool { return row.Pair == nil && expect.OnGPU(&row) })
	paired := map[int]bool{}
	for _, row := range j.links.Rows {
		for side, end := range j.links.Ends(row) {
			paired[row.Pair[side]] = paired[row.Pair[side]] || row.Error == "" && expect.OnGPU(row)
			if j.links.ClassOf(row).Across() {
				through[end] = append(through[end], row)
			}
		}
	}
	for i, rank := range j.record.Ranks {
		if rank.GPU != nil && (all || paired[i]) {
			gpus[rank.Host] = append(gpus[rank.Host], rank.GPU)
		}
	}
	return through, gpus
}

// rail also gives the least that the port's counters must show: one put for each pair that worked.
func (j *judge) rail(end expect.End, rows []*results.Row) (_ results.Rail, payload int64) {
	rail := results.Rail{Port: end.NIC, Verdict: results.CannotTell}
	var rates []float64
	for _, row := range rows {
		rates = append(rates, *cmp.Or(row.BytesPerS, new(float64)))
		if row.Error != "" {
			continue
		}
		payload, rail.Expected = payload+row.Options.StreamBytes, j.links.Link(row)
		if j.isHeld(row) && j.links.State(row) == links.Sound { // its other pairs may have a faulty far end
			rail.Verdict = results.Accepted
		}
	}
	if rates != nil {
		median := stats.Median(rates)
		rail.BytesPerS = &median
	}
	for _, s := range j.suspects {
		onRail := s.NIC == end.NIC && (len(s.Hosts) == 0 || s.Hosts[0] == end.Host)
		if onRail || slices.Contains(s.Hosts, end.Host) && slices.ContainsFunc(rows, func(row *results.Row) bool { return j.links.State(row) == links.Faulty }) {
			rail.Verdict = results.Rejected
		}
	}
	return rail, payload
}

// collectivesTookThePorts catches a library that has fallen back on sockets. Whatever its algorithm, each domain's
// part of the array must leave it in every call.
func (j *judge) collectivesTookThePorts() {
	var bytes float64
	onGPU := false
	for i := range j.record.Results {
		if row := &j.record.Results[i]; row.Pair == nil && row.Group == nil {
			bytes, onGPU = bytes+float64(row.Bytes)*float64(row.Iters), expect.OnGPU(row)
		}
	}
	domainOf, counted := map[string]string{}, map[string]float64{}
	for i, rank := range j.record.Ranks {
		domainOf[rank.Host] = j.links.Domain(i, onGPU)
		counted[domainOf[rank.Host]] = 0
	}
	for _, use := range j.record.PortUse {
		counted[domainOf[use.Host]] += float64(*cmp.Or(use.CollectivesBytes, new(int64)))
	}
	if len(counted) < 2 || !j.finished(results.StageCollectives) {
		return
	}
	var short []string
	for host, domain := range domainOf {
		if counted[domain] < bytes/float64(len(counted))/2 {
			short = append(short, host)
		}
	}
	const name, required = "Collectives take the fabric", "the ports' byte counters show their traffic"
	if short != nil {
		j.add(name, results.CannotTell, "the counters of "+ranges.HostList(short)+" do not show it"+text.If(onGPU, "; NCCL may have fallen back on sockets"), required)
	} else {
		j.add(name, results.Accepted, "on every host", required)
	}
}
