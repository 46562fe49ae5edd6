package portstats

import (
	"math"
	"path/filepath"

	"github.com/ginbench/ginbench/internal/sys/topology"
)

// Bytes is what a port has carried for all programs, headers included. Only a difference means anything.
type Bytes struct{ Sent, Received uint64 }

// byteCounters are the files that drivers have, by their path from the port's folder.
var byteCounters = []struct {
	sent, received string
	unit           uint64
}{
	{"counters/port_xmit_data", "counters/port_rcv_data", 4},                              // InfiniBand, and mlx5's RoCE
	{"hw_counters/tx_bytes", "hw_counters/rx_bytes", 1},                                   // EFA and Broadcom
	{"device/telemetry/hni_sts_tx_ok_octets", "device/telemetry/hni_sts_rx_ok_octets", 1}, // Slingshot
}

// ReadBytes takes the name of an RDMA port or of an interface, and returns nil if it has no counters that can be
// read. Some drivers bring theirs up to date only once a second.
func ReadBytes(host *topology.Host, name string) *Bytes {
	if port := host.Port(name); port != nil {
		for _, c := range byteCounters {
			if b := readBytes(port.Dir, c.sent, c.received, c.unit); b != nil {
				return b
			}
		}
		// Only what RDMA in software sends passes through the interface.
		if name = port.Interface; !port.NIC.Software() || name == "" {
			return nil
		}
	}
	return readBytes(filepath.Join(host.Interface(name).Dir, "statistics"), "tx_bytes", "rx_bytes", 1)
}

func readBytes(dir, sentFile, receivedFile string, unit uint64) *Bytes {
	sent, knowsSent := number(topology.Text(dir, sentFile))
	received, knowsReceived := number(topology.Text(dir, receivedFile))
	// Without InfiniBand's extended counters, they stop after 16 GiB.
	if !knowsSent || !knowsReceived || unit > 1 && (sent == math.MaxUint32 || received == math.MaxUint32) {
		return nil
	}
	return &Bytes{sent * unit, received * unit}
}
