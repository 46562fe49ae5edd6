// Package counters knows which of a NIC's counters explain a bad figure, and puts them into words.
package counters

import (
	"fmt"

	"github.com/ginbench/ginbench/results"
)

// meanings has the counters that stand still on a healthy, idle network, by the kernel's names. Each has a
// place for the s of its plural.
var meanings = map[string]string{
	// InfiniBand's own, in counters
	"symbol_error":                    "symbol error%s on the link",
	"link_error_recovery":             "time%s that the link recovered from errors",
	"link_downed":                     "time%s that the link went down",
	"local_link_integrity_errors":     "link integrity error%s",
	"excessive_buffer_overrun_errors": "overrun%s of the receive buffer",
	"port_rcv_errors":                 "packet%s received with errors",
	"port_rcv_remote_physical_errors": "packet%s damaged on an earlier link",
	"port_xmit_discards":              "packet%s discarded before sending",
	"port_xmit_wait":                  "tick%s spent waiting for credit to send",
	// mlx5, in hw_counters
	"packet_seq_err":             "retransmit%s asked for by the peer",
	"out_of_sequence":            "packet%s received out of sequence",
	"implied_nak_seq_err":        "read response%s lost",
	"local_ack_timeout_err":      "retransmit%s after a timeout",
	"rnr_nak_retry_err":          "retransmit%s because the peer was not ready",
	"roce_adp_retrans":           "adaptive retransmit%s",
	"duplicate_request":          "packet%s received twice",
	"out_of_buffer":              "packet%s dropped for want of a receive buffer",
	"rx_icrc_encapsulated":       "packet%s received with a bad checksum",
	"np_ecn_marked_roce_packets": "packet%s received with a congestion mark",
	"np_cnp_sent":                "congestion notification%s sent",
	"rp_cnp_handled":             "congestion notification%s obeyed",
	// EFA
	"retrans_pkts":                "packet%s retransmitted",
	"retrans_timeout_events":      "retransmit%s after a timeout",
	"unresponsive_remote_events":  "time%s that a peer did not respond",
	"impaired_remote_conn_events": "time%s that a connection was impaired",
	"rx_drops":                    "received packet%s dropped",
	// Soft-RoCE
	"completer_retry_err": "retransmit%s",
	"out_of_seq_request":  "packet%s received out of sequence",
	"rcvd_seq_err":        "retransmit%s asked for by the peer",
	"rcvd_rnr_err":        "retransmit%s because the peer was not ready",
	"retry_exceeded_err":  "operation%s given up after retransmits",
	"send_err":            "packet%s that could not be sent",
	// TCP, and a network interface's statistics
	Spurious:           "segment%s retransmitted needlessly",
	"RetransSegs":      "segment%s retransmitted",
	"rx_errors":        "packet%s received with errors",
	"rx_missed_errors": "packet%s that the host was too slow to take",
	"tx_errors":        "packet%s that could not be sent",
	"tx_dropped":       "packet%s discarded before sending",
}

// Watched reports whether a counter is one that rows carry.
func Watched(name string) bool { return meanings[name] != "" }

// IsCongestion reports whether a counter moves on any busy fabric, where the others tell of loss or of a fault.
func IsCongestion(name string) bool {
	return name == "port_xmit_wait" || name == "np_ecn_marked_roce_packets" || name == "np_cnp_sent" || name == "rp_cnp_handled"
}

// Words is such as "node3 mlx5_0: 12 packets received out of sequence (out_of_sequence)".
func Words(c results.Counter) string {
	amount := fmt.Sprint(c.Change)
	if c.AtLeast {
		amount = "at least " + amount
	}
	if !Watched(c.Name) { // from a later version's record
		return fmt.Sprintf("%s %s: %s rose by %s", c.Host, c.Device, c.Name, amount)
	}
	plural := "s"
	if c.Change == 1 {
		plural = ""
	}
	return fmt.Sprintf("%s %s: %s %s (%s)", c.Host, c.Device, amount, fmt.Sprintf(meanings[c.Name], plural), c.Name)
}

// Sum adds up each counter over some rows, in the order in which they first moved.
func Sum(lists ...[]results.Counter) (sums []results.Counter) {
	places := map[[3]string]int{}
	for _, list := range lists {
		for _, c := range list {
			key := [3]string{c.Host, c.Device, c.Name}
			if at, seen := places[key]; seen {
				sums[at].Change += c.Change
				sums[at].AtLeast = sums[at].AtLeast || c.AtLeast
			} else {
				places[key] = len(sums)
				sums = append(sums, c)
			}
		}
	}
	return sums
}
