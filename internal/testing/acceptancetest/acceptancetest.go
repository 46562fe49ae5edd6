// Package acceptancetest makes up records of ginbench accept, for the tests of what prints them.
package acceptancetest

import (
	"fmt"
	"time"

	"github.com/ginbench/ginbench/results"
)

// Record is of at least 2 hosts with 8 ports each. If it is rejected, a port of the second is slow at times.
// If it cannot tell, no host used its last port.
func Record(hosts int, v results.Verdict) *results.Record {
	started, slow := time.Date(2027, 1, 1, 12, 0, 0, 1, time.UTC), 12e9
	nic := &results.Expectation{BytesPerS: 49e9, Part: results.PartNIC}
	a := &results.Acceptance{Verdict: v, Summary: "Every figure is as expected.", Criteria: []results.Criterion{
		{Name: "Coverage", Verdict: results.Accepted, Measured: "every GPU and port", Required: "all carry checked traffic"},
		{Name: "Links between hosts", Verdict: results.Accepted, Measured: "48.00 GB/s", Figure: &results.Figure{Test: "pairs", Bytes: 16 << 20, BytesPerS: 48e9, Expected: nic}},
		{Name: "Speed of all_reduce at 1G", Verdict: results.Accepted, Measured: "366.0 GB/s",
			Figure: &results.Figure{Test: "all_reduce", Bytes: 1 << 30, BytesPerS: 366e9, Expected: &results.Expectation{BytesPerS: 380e9, Part: results.PartNVLink}}},
		{Name: "Speed of alltoall at 1G", Verdict: results.NotJudged, Measured: "40.00 GB/s", Figure: &results.Figure{Test: "alltoall", Bytes: 1 << 30, BytesPerS: 40e9}},
	}}
	record := &results.Record{FormatVersion: results.FormatVersion, Status: results.OK, Started: started, Finished: started.Add(3 * time.Minute),
		Command: []string{"ginbench", "accept"}, Acceptance: a}
	for h := range hosts {
		name := fmt.Sprintf("dgx%04d", h+1)
		n := results.Node{Host: name, Node: name, Verdict: results.Accepted}
		for port := range 8 {
			rate := 48e9 + 1e8*float64((h+3*port)%7)
			n.Rails = append(n.Rails, results.Rail{Port: fmt.Sprint("mlx5_", port), Verdict: results.Accepted, BytesPerS: &rate, Expected: nic})
			record.Ranks = append(record.Ranks, results.Rank{Rank: len(record.Ranks), Host: name})
		}
		if v == results.CannotTell {
			n.Verdict, n.Uncovered, n.Rails[7].Verdict, n.Rails[7].BytesPerS = v, []string{"mlx5_7"}, v, nil
		}
		a.Nodes = append(a.Nodes, n)
	}
	switch n := &a.Nodes[1]; v {
	case results.CannotTell:
		a.Summary, a.Criteria[0].Verdict, a.Criteria[0].Measured = "Some ports were not covered.", v, "7 of 8 ports on each host"
	case results.Rejected:
		const reason = "NIC mlx5_3 is slow"
		a.Summary, a.Drain, a.DrainList = "1 node should be drained.", []results.Drain{{Node: n.Node, Reasons: []string{reason}}}, n.Node
		a.Criteria[1].Verdict, a.Criteria[1].Measured, a.Criteria[1].Figure.BytesPerS = v, "12.00 GB/s", slow
		n.Verdict, n.Rails[3].Verdict, n.Rails[3].BytesPerS = v, v, &slow
		record.Suspects = []results.Suspect{{Kind: results.SuspectNIC, Hosts: []string{n.Host}, NIC: "mlx5_3", Reason: reason, Incidents: []results.Incident{
			{Kind: results.IncidentSlow, From: started.Add(20 * time.Second), To: started.Add(time.Minute), Count: 3, BytesPerS: &slow}}}}
	}
	return record
}
