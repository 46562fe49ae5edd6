// Package counters knows which of a NIC's counters explain a bad figure, and puts them into words.
package counters

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/list"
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
	// Broadcom
	"to_retransmits":     "retransmit%s after a timeout",
	"seq_err_naks_rcvd":  "retransmit%s asked for by the peer",
	"max_retry_exceeded": "operation%s given up after retransmits",
	"missing_resp":       "response%s lost",
	"oos_drop_count":     "packet%s received out of sequence",
	"rx_roce_discards":   "received packet%s dropped",
	"rx_roce_errors":     "packet%s received with errors",
	"rnr_naks_rcvd":      "retransmit%s because the peer was not ready",
	"rx_out_of_buffer":   "packet%s dropped for want of a receive buffer",
	// Slingshot, in telemetry. Its RDMA takes the traffic classes 0 and 1
	"pct_spt_timeouts":        "retransmit%s after a timeout",
	"pct_sct_timeouts":        "timeout%s of a connection",
	"hni_pcs_uncorrected_cw":  "codeword%s that could not be corrected",
	"hni_llr_tx_replay_event": "replay%s on the link, in sending",
	"hni_llr_rx_replay_event": "replay%s on the link, in receiving",
	"hni_tx_paused_0":         "cycle%s paused by the switch",
	"hni_tx_paused_1":         "cycle%s paused by the switch",
	"hni_rx_paused_0":         "cycle%s in which the NIC paused the switch",
	"hni_rx_paused_1":         "cycle%s in which the NIC paused the switch",
	// Soft-RoCE
	"completer_retry_err": "retransmit%s",
	"out_of_seq_request":  "packet%s received out of sequence",
	"rcvd_seq_err":        "retransmit%s asked for by the peer",
	"rcvd_rnr_err":        "retransmit%s because the peer was not ready",
	"retry_exceeded_err":  "operation%s given up after retransmits",
	"send_err":            "packet%s that could not be sent",
	// TCP, and a network interface's statistics
	Spurious:           "segment%s retransmitted needlessly",
	CarrierLost:        "time%s that the link went down",
	"RetransSegs":      "segment%s retransmitted",
	"rx_errors":        "packet%s received with errors",
	"rx_missed_errors": "packet%s that the host was too slow to take",
	"tx_errors":        "packet%s that could not be sent",
	"tx_dropped":       "packet%s discarded before sending",
}

// CarrierLost counts the times that an interface's link went down, and PauseStorms those that an mlx5 NIC paused its
// switch for so long that it gave up.
const (
	CarrierLost = "carrier_down_count"
	PauseStorms = "tx_pause_storm_error_events"
)

// ofEthernet is like meanings, for the statistics of mlx5's and Broadcom's Ethernet drivers.
var ofEthernet = func() map[string]string {
	all := map[string]string{
		PauseStorms:         "pause storm%s",
		"rx_crc_errors_phy": "frame%s received with a bad checksum",
		"rx_fcs_err_frames": "frame%s received with a bad checksum",
		"rx_discards_phy":   "frame%s dropped for want of room in the port",
	}
	for way, verb := range map[string]string{"rx": "received", "tx": "sent"} {
		all[way+"_pause_ctrl_phy"], all[way+"_pause_frames"] = "pause frame%s "+verb, "pause frame%s "+verb
		all[way+"_pfc_frames"] = "PFC pause%s " + verb
		for priority := range 8 {
			all[fmt.Sprintf("%s_prio%d_pause", way, priority)] = "PFC pause%s " + verb
		}
	}
	return all
}()

// OfEthernet names the counters that only ethtool shows.
func OfEthernet() []string { return slices.Sorted(maps.Keys(ofEthernet)) }

func meaning(name string) string { return cmp.Or(meanings[name], ofEthernet[name]) }

// Watched reports whether a counter is one that rows carry.
func Watched(name string) bool { return meaning(name) != "" }

// IsPause reports whether a counter is of Ethernet's or Slingshot's flow control.
func IsPause(name string) bool {
	return strings.Contains(name, "_pause") || strings.Contains(name, "_pfc_")
}

// IsCongestion reports whether a counter moves on any busy fabric, where the others tell of loss or of a fault.
func IsCongestion(name string) bool {
	return name == "port_xmit_wait" || name == "np_ecn_marked_roce_packets" || name == "np_cnp_sent" || name == "rp_cnp_handled" || IsPause(name) && name != PauseStorms
}

// Words is such as "node3 mlx5_0: 12 packets received out of sequence (out_of_sequence)".
func Words(c results.Counter) string { return fmt.Sprintf("%s %s: %s", c.Host, c.Device, Amount(c)) }

// Amount is Words without the host and the device.
func Amount(c results.Counter) string {
	amount := fmt.Sprint(c.Change)
	if c.AtLeast {
		amount = "at least " + amount
	}
	if !Watched(c.Name) { // from a later version's record
		return fmt.Sprintf("%s rose by %s", c.Name, amount)
	}
	plural := "s"
	if c.Change == 1 {
		plural = ""
	}
	return fmt.Sprintf("%s %s (%s)", amount, fmt.Sprintf(meaning(c.Name), plural), c.Name)
}

// ID is equal for two readings of one counter.
func ID(c results.Counter) [3]string { return [3]string{c.Host, c.Device, c.Name} }

// Sum adds up each counter over some rows, in the order in which they first moved.
func Sum(lists ...[]results.Counter) []results.Counter {
	ids, readings := list.Group(slices.Concat(lists...), ID)
	return list.Map(ids, func(id [3]string) results.Counter {
		sum := readings[id][0]
		for _, c := range readings[id][1:] {
			sum.Change, sum.AtLeast = sum.Change+c.Change, sum.AtLeast || c.AtLeast
		}
		return sum
	})
}
