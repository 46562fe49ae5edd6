package portstats

import (
	"path/filepath"
	"strings"

	"github.com/safchain/ethtool"

	"github.com/ginbench/ginbench/internal/results/counters"
	"github.com/ginbench/ginbench/internal/sys/topology"
)

// driverStatistics is what ethtool -S shows, which needs no root. Sysfs has no count of pauses.
var driverStatistics = ethtool.Stats

// addCarrier watches how often an interface has lost its link, or the members of a bond theirs.
func (w *Watch) addCarrier(device string, link topology.Interface) {
	w.counters = append(w.counters, &counter{device: device, name: counters.CarrierLost, ofLink: true, read: func() (sum uint64, _ bool) {
		for _, dir := range link.Lowest() {
			count, known := number(topology.Text(dir, counters.CarrierLost))
			if !known {
				return 0, false
			}
			sum += count
		}
		return sum, true
	}})
}

// addEthernet watches the driver's statistics, which come all at once.
func (w *Watch) addEthernet(device string, link topology.Interface) {
	sums := map[string]uint64{}
	w.refresh = append(w.refresh, func() {
		clear(sums)
		for _, dir := range link.Lowest() {
			statistics, err := driverStatistics(strings.TrimPrefix(filepath.Base(dir), "lower_"))
			if err != nil {
				clear(sums)
				return
			}
			for name, count := range statistics {
				sums[name] += count
			}
		}
	})
	for _, name := range counters.OfEthernet() {
		w.counters = append(w.counters, &counter{device: device, name: name, ofLink: true, read: func() (uint64, bool) {
			sum, known := sums[name]
			return sum, known
		}})
	}
}
