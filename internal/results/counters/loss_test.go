package counters

import (
	"testing"

	"github.com/ginbench/ginbench/results"
)

func TestOnlyPacketsThatTheNetworkLostCount(t *testing.T) {
	moved := []results.Counter{{Name: "RetransSegs", Change: 50}, {Name: Spurious, Change: 45}, {Name: "port_xmit_wait", Change: 7}, {Name: "out_of_buffer", Change: 9},
		{Name: "rx_prio3_pause", Change: 900}, {Name: "tx_pfc_frames", Change: 900}, {Name: "hni_rx_paused_0", Change: 900}, {Name: "hni_llr_tx_replay_event", Change: 900}}
	if all, late := Lost(moved), Lost(moved[1:]); all != 5 || late != 0 {
		t.Errorf("got %v and %v, want 5 and 0", all, late)
	}
}
