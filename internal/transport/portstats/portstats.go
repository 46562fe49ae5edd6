// Package portstats reads how far the counters of a rank's NICs move during a measurement.
package portstats

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ginbench/ginbench/internal/results/counters"
	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
)

// Watch has the counters of some devices. A nil one reads nothing.
type Watch struct {
	host     string
	counters []*counter
	refresh  []func() // to call before the counters are read
	// settle is how long the kernel may go on showing an old reading of hw_counters.
	settle time.Duration
	blind  []string
	// wanted are the devices without whose counters it cannot be said that none moved.
	wanted []string
}

type counter struct {
	device, name string
	read         func() (value uint64, known bool)
	largest      uint64 // at which it stops, if not 0
	ofLink       bool   // it is an Ethernet link's, which does not show what RDMA loses
	before       uint64
	known        bool
}

// widths are those of InfiniBand's port counters, in bits.
var widths = map[string]int{"symbol_error": 16, "link_error_recovery": 8, "link_downed": 8, "local_link_integrity_errors": 4,
	"excessive_buffer_overrun_errors": 4, "port_rcv_errors": 16, "port_rcv_remote_physical_errors": 16, "port_xmit_discards": 16, "port_xmit_wait": 32}

const snmp = "/proc/net/snmp"

// Of watches the NICs that a domain uses. It is nil for shared memory.
func Of(job fabric.Job, domain fabric.Domain) *Watch {
	names := domain.Traits().NIC
	if names == "" {
		return nil
	}
	return newWatch(job.Host(job.Rank()), topology.Read(topology.Sysfs), snmp, strings.Split(names, ","))
}

// OfHost watches TCP and every port that is up, for a library that does not say which it uses. It is nil except on
// the first rank of each host of several.
func OfHost(job fabric.Job) *Watch {
	name, several := job.Host(job.Rank()), false
	for rank := range job.Size() {
		if rank < job.Rank() && job.Host(rank) == name {
			return nil
		}
		several = several || job.Host(rank) != name
	}
	if !several {
		return nil
	}
	host, devices := topology.Read(topology.Sysfs), []string{"lo"} // which stands for TCP
	for _, port := range host.Ports() {
		if !port.Down() {
			devices = append(devices, port.Name())
		}
	}
	w := newWatch(name, host, snmp, devices)
	w.wanted = slices.DeleteFunc(w.wanted, func(name string) bool { return host.Port(name) != nil && host.PassedOver(host.Port(name)) != "" })
	return w
}

// OfPorts watches just these.
func OfPorts(host *topology.Host, ports []*topology.Port) *Watch {
	w := &Watch{}
	for _, port := range ports {
		w.addPort(host, port)
	}
	return w
}

func newWatch(name string, host *topology.Host, snmp string, devices []string) *Watch {
	w, overTCP := &Watch{host: name}, false
	for _, device := range devices {
		if port := host.Port(device); port != nil {
			w.addPort(host, port)
			device = port.Name()
		} else if dir := host.Interface(device).Dir; topology.Text(dir, "mtu") != "" || device == "lo" {
			w.addFolder(device, filepath.Join(dir, "statistics"), nil)
			w.addCarrier(device, host.Interface(device))
			device, overTCP = "tcp", true
		}
		w.wanted = append(w.wanted, device)
	}
	if overTCP {
		w.addTCP(snmp, "Tcp:", "RetransSegs")
	}
	return w
}

// WithSpurious also watches, over TCP, the retransmits that the peer turned out not to need. Linux counts them from 5.9.
func (w *Watch) WithSpurious() *Watch {
	if w != nil && slices.Contains(w.wanted, "tcp") {
		w.addTCP("/proc/net/netstat", "TcpExt:", counters.Spurious)
	}
	return w
}

func (w *Watch) addPort(host *topology.Host, port *topology.Port) {
	const usualLifespan, longestLifespan, longestJiffy = 10, 1000, 10 // in ms
	w.addFolder(port.Name(), filepath.Join(port.Dir, "counters"), widths)
	w.addFolder(port.Name(), filepath.Join(port.Dir, "device/telemetry"), nil) // Slingshot's
	if port.Interface != "" && port.LinkLayer != "InfiniBand" {
		w.addCarrier(port.Name(), host.Interface(port.Interface))
	}
	if port.Interface != "" && port.LinkLayer == "Ethernet" && host.Root == topology.Sysfs {
		w.addEthernet(port.Name(), host.Interface(port.Interface))
	}
	folder := filepath.Join(port.Dir, "hw_counters")
	lifespan, err := strconv.Atoi(topology.Text(folder, "lifespan"))
	if err != nil {
		lifespan = usualLifespan
	}
	if lifespan > longestLifespan {
		w.blind = append(w.blind, fmt.Sprintf("%s %s: hw_counters are left out, because their lifespan is %d ms", w.host, port.Name(), lifespan))
	} else if w.addFolder(port.Name(), folder, nil) {
		w.settle = max(w.settle, time.Duration(lifespan+longestJiffy)*time.Millisecond)
	}
}

func (w *Watch) addFolder(device, folder string, widths map[string]int) (added bool) {
	entries, _ := os.ReadDir(folder) // each driver has its own, or none
	for _, entry := range entries {
		if name := entry.Name(); counters.Watched(name) {
			w.counters = append(w.counters, &counter{device: device, name: name, largest: 1<<widths[name] - 1,
				read: func() (uint64, bool) { return number(topology.Text(folder, name)) }})
			added = true
		}
	}
	return added
}

// addTCP takes a file that has, under each prefix, a line of names and then a line of values.
func (w *Watch) addTCP(file, prefix, name string) {
	w.counters = append(w.counters, &counter{device: "tcp", name: name, read: func() (uint64, bool) {
		text, _ := os.ReadFile(file)
		column := -1
		for line := range strings.Lines(string(text)) {
			switch fields := strings.Fields(line); {
			case !strings.HasPrefix(line, prefix):
			case column < 0:
				column = slices.Index(fields, name)
			case column < len(fields):
				return number(fields[column])
			}
		}
		return 0, false
	}})
}

func number(text string) (uint64, bool) {
	text, _, _ = strings.Cut(text, "@")           // Slingshot adds the time
	value, err := strconv.ParseUint(text, 10, 64) // "N/A (no PMA)" on a virtual function
	return value, err == nil
}

// Start must return before any rank is timed.
func (w *Watch) Start() {
	if w == nil {
		return
	}
	w.update()
	for _, c := range w.counters {
		c.before, c.known = c.read()
	}
}

func (w *Watch) update() {
	for _, refresh := range w.refresh {
		refresh()
	}
}

// Totals gives each counter that Start could read, as its change since it was last reset.
func (w *Watch) Totals() (totals []results.Counter) {
	for _, c := range w.counters {
		if c.known {
			totals = append(totals, results.Counter{Host: w.host, Device: c.device, Name: c.name, Change: int64(min(c.before, math.MaxInt64)),
				AtLeast: c.largest != 0 && c.before == c.largest})
		}
	}
	return totals
}

// Reading is what has happened since Start.
type Reading struct {
	Moved  []results.Counter `json:",omitzero"`  // empty only if every device had counters that could be read
	Unread bool              `json:",omitempty"` // some device had none
	Blind  []string          `json:",omitempty"` // warnings of counters that could not have moved
}

// settled keeps the silence of some devices from standing for that of all.
func (r Reading) settled() Reading {
	if r.Unread && len(r.Moved) == 0 {
		r.Moved = nil
	}
	return r
}

// Stop may sleep for some 20 ms, so a transport that peers still need must be driven meanwhile.
func (w *Watch) Stop() (r Reading) {
	if w == nil {
		return r
	}
	time.Sleep(w.settle)
	w.update()
	r.Blind = slices.Clone(w.blind)
	unread := slices.Clone(w.wanted)
	for _, c := range w.counters {
		after, known := c.read()
		if !known || !c.known {
			continue
		}
		unread = slices.DeleteFunc(unread, func(device string) bool { return device == c.device && !c.ofLink })
		if r.Moved == nil {
			r.Moved = []results.Counter{}
		}
		change, full, reset := after-c.before, c.largest != 0 && after == c.largest, after < c.before
		if reset {
			change = after
		}
		if change > 0 {
			r.Moved = append(r.Moved, results.Counter{Host: w.host, Device: c.device, Name: c.name, Change: int64(min(change, math.MaxInt64)), AtLeast: full || reset})
		} else if full {
			r.Blind = append(r.Blind, fmt.Sprintf("%s %s: %s has stopped at its largest value, and shows nothing until it is reset", w.host, c.device, c.name))
		}
	}
	for _, device := range unread { // without the host, which would make a warning of each
		r.Blind = append(r.Blind, "no counter of "+device+" can be read, so packet loss there would go unnoticed")
	}
	r.Unread = len(unread) > 0 || len(w.blind) > 0
	return r.settled()
}

// Join puts together the readings that ranks took at one time. A port that several of them share counts once.
func Join(readings ...Reading) (joined Reading) {
	places := map[[3]string]int{}
	for _, r := range readings {
		if r.Moved != nil && joined.Moved == nil {
			joined.Moved = []results.Counter{}
		}
		for _, c := range r.Moved {
			key := [3]string{c.Host, c.Device, c.Name}
			if at, seen := places[key]; !seen {
				places[key], joined.Moved = len(joined.Moved), append(joined.Moved, c)
			} else if c.Change > joined.Moved[at].Change {
				joined.Moved[at] = c
			}
		}
		joined.Blind, joined.Unread = append(joined.Blind, r.Blind...), joined.Unread || r.Unread
	}
	joined.Blind = slices.Compact(slices.Sorted(slices.Values(joined.Blind)))
	return joined.settled()
}
