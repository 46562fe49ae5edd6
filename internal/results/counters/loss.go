package counters

import (
	"slices"

	"github.com/ginbench/ginbench/results"
)

// ofBusyReceivers are the counters that a slow program moves on a sound link.
var ofBusyReceivers = []string{"rnr_nak_retry_err", "rcvd_rnr_err", "rnr_naks_rcvd", "out_of_buffer", "rx_out_of_buffer", "rx_missed_errors"}

// mendedOnTheLink are the errors that Slingshot makes good without losing a packet, and has now and then on a sound link.
var mendedOnTheLink = []string{"hni_pcs_uncorrected_cw", "hni_llr_tx_replay_event", "hni_llr_rx_replay_event"}

// IsError reports whether a counter tells of something wrong with the network, and not just of its being busy.
func IsError(name string) bool {
	return Watched(name) && !IsCongestion(name) && !slices.Contains(ofBusyReceivers, name) && name != Spurious
}

// IsLoss reports whether a counter tells of packets that the network lost or damaged.
func IsLoss(c results.Counter) bool {
	return IsError(c.Name) && !slices.Contains(mendedOnTheLink, c.Name)
}

// Spurious counts the segments that TCP retransmitted although they had arrived, as it does when packets are reordered.
const Spurious = "TCPDSACKRecvSegs"

// Lost is how many packets the counters show to have been lost or damaged.
func Lost(moved []results.Counter) (packets float64) {
	for _, c := range moved {
		if IsLoss(c) {
			packets += float64(c.Change)
		} else if c.Name == Spurious {
			packets -= float64(c.Change)
		}
	}
	return max(packets, 0)
}
