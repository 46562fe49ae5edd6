package doctor

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ginbench/ginbench/internal/gpu/nvml"
	"github.com/ginbench/ginbench/internal/results/units"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/ranges"
	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/transport"
)

// process is all that does not come from sysfs.
type process struct {
	kernel    string
	cpus      []int // that it may run on
	lockLimit int64
	limited   bool
	gpus      []nvml.Health
	noGPUs    error   // why NVML gave none
	visible   *string // CUDA_VISIBLE_DEVICES, if it is set
	// network is the transport between hosts, and noNetwork why there is none. Only a host's first rank asks.
	network   string
	noNetwork error
}

// thisProcess asks NVML and not CUDA, which takes seconds to start on eight GPUs.
func thisProcess(request Request) *process {
	p := &process{kernel: sys.KernelRelease()}
	if request.LocalRank == 0 && !request.NamedTransport {
		p.network, p.noNetwork = transport.Probe("auto")
	}
	p.lockLimit, _, p.limited = sys.LockedMemory()
	allowed, _ := sys.AllowedCPUs() // without which the binding is skipped
	for _, cpu := range allowed {
		p.cpus = append(p.cpus, cpu.ID)
	}
	if visible, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set {
		p.visible = &visible
	}
	p.gpus, p.noGPUs = survey(func() ([]nvml.Health, error) { return nvml.Survey(false) }, 1500*time.Millisecond)
	if p.inspects(request) {
		if gpus, err := survey(thoroughSurvey, 5*time.Second); err == nil {
			p.gpus, p.noGPUs = gpus, nil
		}
	}
	return p
}

// inspects reports whether the rank surveys its GPUs thoroughly. One does for all, unless each is confined to its own.
func (p *process) inspects(request Request) bool { return request.LocalRank == 0 || len(p.gpus) == 1 }

// thoroughSurvey is slow, so the checks and the inventory share one.
var thoroughSurvey = sync.OnceValues(func() ([]nvml.Health, error) { return nvml.Survey(true) })

func survey(ask func() ([]nvml.Health, error), patience time.Duration) ([]nvml.Health, error) {
	type answer struct {
		gpus []nvml.Health
		err  error
	}
	a, answered := within(patience, func() (a answer) {
		a.gpus, a.err = ask()
		return a
	})
	if !answered {
		return nil, fmt.Errorf("NVML did not answer in %v; it is slow to start unless nvidia-persistenced runs", patience)
	}
	return a.gpus, a.err
}

func (n *node) checkProcess(request Request, p *process) {
	if p.kernel == "" {
		n.skip(kernel, "cannot read its version")
	} else {
		n.Settings = append(n.Settings, setting{Check: kernel, What: "the kernel", Value: p.kernel})
	}
	const enough = 1 << 30
	if n.fabric == nil {
		n.skip(memlock, "no RDMA port in use, so none is needed")
	} else if p.limited && p.lockLimit < enough {
		n.find(memlock, advice, n.fabric[0].Name(), "the limit on locked memory (ulimit -l) is "+units.Size(p.lockLimit), "unlimited, or at least "+units.Size(enough),
			"raise memlock in limits.conf; under Slurm, set LimitMEMLOCK=infinity for slurmd and PropagateResourceLimitsExcept=MEMLOCK")
	}
	n.checkNetwork(request, p)
	n.checkThrottle(p)
	if p.inspects(request) {
		n.checkGPUs(p)
	}
	if err := n.checkBinding(request, p); err != nil {
		n.skip(binding, err.Error())
	}
}

// checkNetwork drains no node, since the fault is of this build or of the job's settings.
func (n *node) checkNetwork(request Request, p *process) {
	switch {
	case request.NamedTransport:
		n.skip(rdma, "a transport was named")
	case p.noNetwork != nil:
		n.find(rdma, advice, "", p.noNetwork.Error(), "a transport that works", "fix that, or use --transport tcp to measure TCP")
	case p.network == "tcp":
		n.skip(rdma, "no RDMA port is active")
	}
}

// faults are the reasons to slow down that a healthy GPU never has. Its power cap is not one, under load.
var faults = []string{"hardware_slowdown", "software_thermal", "hardware_thermal", "power_brake"}

func (n *node) checkThrottle(p *process) {
	var unread []string
	for _, gpu := range p.gpus {
		switch name := "GPU " + gpu.Name(); {
		case gpu.Lost:
			n.find(throttle, drain, name, "it has fallen off the bus", "an answer to NVML", "look for Xid 79 in dmesg, and power the node off and on")
		case gpu.State == nil:
			unread = append(unread, name)
		default:
			if found := slices.DeleteFunc(slices.Clone(gpu.State.Throttled), func(r string) bool { return !slices.Contains(faults, r) }); len(found) > 0 {
				// NVML may also report a bare hardware_slowdown while the clocks change.
				n.find(throttle, severity(!slices.Equal(found, []string{"hardware_slowdown"})), name, "it is throttled by "+strings.Join(found, " and "), "full clocks",
					"check its cooling and the power supplies; nvidia-smi -q -d PERFORMANCE,TEMPERATURE,POWER has more")
			}
		}
	}
	n.skipSome(throttle, "NVML gives no clocks for", unread)
}

// ownGPU is the one that a benchmark would take, or nil. CUDA numbers GPUs of one model as NVML does.
func (p *process) ownGPU(localRank int) (*nvml.Health, error) {
	if slices.ContainsFunc(p.gpus, func(g nvml.Health) bool { return g.PCI == "" || g.Model != p.gpus[0].Model }) {
		return nil, errors.New("cannot tell which GPU each rank uses, since they are not all alike")
	}
	visible := p.gpus
	if p.visible != nil {
		visible = nil
		for word := range strings.SplitSeq(*p.visible, ",") {
			word = strings.TrimSpace(word)
			i, err := strconv.Atoi(word)
			if err != nil {
				i = slices.IndexFunc(p.gpus, func(g nvml.Health) bool { return word != "" && strings.HasPrefix(g.UUID, word) })
			}
			if i < 0 || i >= len(p.gpus) { // where CUDA stops too
				break
			}
			visible = append(visible, p.gpus[i])
		}
	}
	if len(visible) == 0 {
		return nil, nil
	}
	return &visible[localRank%len(visible)], nil
}

func (n *node) checkBinding(request Request, p *process) error {
	if n.hasNVIDIA() && p.noGPUs != nil {
		return fmt.Errorf("cannot tell which GPU each rank uses: %w", p.noGPUs)
	}
	gpu, err := p.ownGPU(request.LocalRank)
	if err != nil {
		return err
	}
	var name string
	var candidates []*topology.Device // of which one must be near
	if gpu != nil {
		name, candidates = "GPU "+gpu.PCI, append(candidates, n.tree.Device(gpu.PCI))
	} else if n.fabric == nil {
		return errors.New("no GPU or RDMA port in use")
	}
	for _, port := range n.fabric {
		if gpu == nil && active(port) {
			name, candidates = port.Name(), append(candidates, port.NIC.PCI)
		}
	}
	unknown := p.cpus == nil || candidates == nil
	for _, d := range candidates {
		for _, cpu := range p.cpus {
			distance := n.tree.DistanceFromCPU(cpu, d)
			unknown = unknown || distance == topology.Unknown
			if distance == topology.PHB {
				return nil
			}
		}
	}
	if unknown {
		return errors.New("the NUMA nodes of the CPUs and devices are not shown")
	}
	n.find(binding, advice, name, fmt.Sprintf("rank %d is bound to CPU %s, on NUMA node %d", request.Rank, ranges.Format(p.cpus), n.tree.NodeOfCPU(p.cpus[0])),
		fmt.Sprintf("a CPU of the device's node %d", candidates[len(candidates)-1].NUMA), "let ginbench choose, with srun --cpu-bind=none or mpirun --bind-to none")
	return nil
}
