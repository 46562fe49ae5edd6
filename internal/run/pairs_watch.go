package run

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/ginbench/ginbench/internal/results/links"
	"github.com/ginbench/ginbench/internal/sys/failure"
	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/internal/transport/portstats"
	"github.com/ginbench/ginbench/results"
)

// portWatch follows the fabric's ports of one host for the rest of the process: their bytes, and when they had no link.
type portWatch struct {
	mu    sync.Mutex
	tree  *topology.Host
	ports []*watchedPort
	read  time.Time
	// abort, if not nil, ends the job once a port has been down for patience.
	abort    func(error) error
	patience time.Duration
}

type watchedPort struct {
	results.PortUse
	state    string   // a file
	counters []string // files that count its losses of link
	losses   int
	down     bool
	bytes    *portstats.Bytes
}

func (w *portWatch) start(host string, ports []results.Port, patience time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tree, w.read, w.patience = topology.Read(topology.Sysfs), time.Now(), patience
	for _, port := range ports {
		p, link := &watchedPort{PortUse: results.PortUse{Host: host, Port: port.Name}}, port.Name
		rdma := w.tree.Port(port.Name)
		if rdma != nil {
			p.state, link = filepath.Join(rdma.Dir, "state"), rdma.Interface
			p.counters = []string{filepath.Join(rdma.Dir, "counters/link_downed"), filepath.Join(rdma.Dir, "counters/link_error_recovery")}
		}
		if link != "" && (rdma == nil || rdma.LinkLayer != "InfiniBand") {
			dir := w.tree.Interface(link).Dir
			members, _ := filepath.Glob(filepath.Join(dir, "lower_*", "carrier_down_count"))
			p.state, p.counters = filepath.Join(dir, "operstate"), slices.Concat(members, []string{filepath.Join(dir, "carrier_down_count")})
		}
		p.losses, p.bytes = p.countLosses(), portstats.ReadBytes(w.tree, port.Name)
		if !port.Down {
			w.ports = append(w.ports, p)
		}
	}
	if w.ports != nil {
		go func() {
			for range time.Tick(min(time.Second, patience/4)) {
				if abort, err := w.poll(); abort != nil && err != nil {
					_ = abort(err) // the work gets the same error
				}
			}
		}()
	}
}

func (p *watchedPort) countLosses() (sum int) {
	for _, file := range p.counters {
		count, _ := strconv.Atoi(topology.Text(filepath.Split(file))) // not every driver has it
		sum += count
	}
	return sum
}

// poll gives an error if a port has been down for too long.
func (w *portWatch) poll() (abort func(error) error, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now().UTC()
	for _, p := range w.ports {
		losses := p.countLosses()
		down := slices.Contains([]string{"down", "lowerlayerdown", "1: DOWN", "2: INIT", "3: ARMED"}, topology.Text(filepath.Split(p.state)))
		if p.down {
			last := &p.Incidents[len(p.Incidents)-1]
			last.To = now
			if down && now.Sub(last.From) > w.patience {
				err = failure.Mark(results.FailureLinkDown, fmt.Errorf("NIC %s has had no link since %s UTC", p.Port, last.From.Format(time.DateTime)))
			}
		} else if down || losses > p.losses {
			p.Incidents = links.Append(p.Incidents, results.Incident{Kind: results.IncidentDown, From: w.read.UTC(), To: now, Count: 1})
		}
		p.losses, p.down = losses, down
	}
	w.read = now
	return w.abort, err
}

func (w *portWatch) abortWith(abort func(error) error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.abort = abort
}

// lostLinkWithin reports whether a port has been down so lately.
func (w *portWatch) lostLinkWithin(d time.Duration) bool {
	_, _ = w.poll()
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.ports, func(p *watchedPort) bool {
		return p.Incidents != nil && time.Since(p.Incidents[len(p.Incidents)-1].To) < d
	})
}

// use puts the bytes since the last call down to a stage.
func (w *portWatch) use(stage results.StageName) (all []results.PortUse) {
	_, _ = w.poll()
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range w.ports {
		before := p.bytes
		p.bytes = portstats.ReadBytes(w.tree, p.Port)
		if before != nil && p.bytes != nil && p.bytes.Sent >= before.Sent && p.bytes.Received >= before.Received {
			moved := int64(min(p.bytes.Sent-before.Sent, p.bytes.Received-before.Received))
			switch stage {
			case results.StagePairs:
				p.PairsBytes = &moved
			case results.StageCollectives:
				p.CollectivesBytes = &moved
			}
		}
		use := p.PortUse
		use.Incidents = slices.Clone(use.Incidents)
		all = append(all, use)
	}
	return all
}

// settle waits for the ports whose counters show their traffic late. Broadcom's are up to a second old.
func (w *portWatch) settle() {
	w.mu.Lock()
	late := slices.ContainsFunc(w.ports, func(p *watchedPort) bool { return w.tree.Port(p.Port) != nil })
	w.mu.Unlock()
	if late {
		time.Sleep(min(1200*time.Millisecond, w.patience))
	}
}
