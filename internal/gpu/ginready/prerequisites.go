package ginready

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/results"
)

// host is one under examination.
type host struct {
	Report
	tree    *topology.Host
	machine *Machine // nil for a dump

	efa   bool
	ports []*topology.Port // that NCCL may use
}

var inADump = unseen("a dump of sysfs does not show it")

func (h *host) checkAll() {
	h.efa = slices.ContainsFunc(h.tree.Ports(), isEFA)
	h.Findings[nic], h.Findings[settings], h.Findings[rails] = h.checkNIC(), h.checkSettings(), h.checkRails()
	live := map[string]func() Finding{nccl: h.checkNCCL, gpu: h.checkGPUs, peerAccess: h.checkPeerAccess}
	switch {
	case h.efa:
		h.Findings[gdaInstance], h.Findings[gdaDriver] = h.checkInstance(), h.checkEFADriver()
		h.Findings[efaGDRCopy], h.Findings[efaGPUDirect] = h.checkGDRCopy(), h.checkEFAGPUDirect()
		_, h.Findings[efaPlugin] = h.plugin()
		live[verbs], live[gdaLibraries], live[peerMapping] = h.checkVerbs, h.checkEFALibraries, h.checkPeerMapping
	case len(h.tree.NICs) > 0:
		h.Findings[proxyGPUDirect] = h.checkGPUDirect(5, 12, "module/nvidia_peermem", "kernel/mm/memory_peers/nv_mem", "kernel/mm/memory_peers/nv_mem_nc")
		h.Findings[gdakiGPUDirect] = h.checkGPUDirect(6, 1, "module/nvidia_peermem")
		h.Findings[gdakiNIC] = h.checkMLX5()
		live[verbs], live[gdakiLibrary], live[gdakiDevX], live[peerMapping] = h.checkVerbs, h.checkLibmlx5, h.checkDevX, h.checkPeerMapping
	}
	for check, look := range live {
		if h.Findings[check] = inADump; h.machine != nil {
			h.Findings[check] = look()
		}
	}
}

// number reads a setting as NCCL does, for which a word such as "true" is 0.
func (h *host) number(name string, unset int) (value int, setting string) {
	s, _ := h.tree.NCCL.Lookup(name)
	switch n, err := h.tree.NCCL.Integer(name, math.MinInt32, math.MaxInt32); {
	case s.Value == "":
		return unset, ""
	case err != nil || strings.TrimSpace(s.Value) == "":
		return 0, s.String() + ", which NCCL reads as 0,"
	case n == nil:
		return -1, s.String()
	default:
		return *n, s.String()
	}
}

// older compares the numbers that begin a version. One that has too few of them is not known.
func older(version string, least ...int) (is, known bool) {
	have := make([]int, 3)
	read, _ := fmt.Sscanf(version, "%d.%d.%d", &have[0], &have[1], &have[2])
	return slices.Compare(have[:len(least)], least) < 0, read >= len(least)
}

// atLeast checks a version.
func atLeast(what, version, remedy string, least ...int) Finding {
	switch old, known := older(version, least...); {
	case !known:
		return unseen("the version of " + what + " cannot be read")
	case old:
		return missing(what+" is "+version, remedy)
	}
	return met("%s is %s", what, version)
}

// worst gives the first that is missing, or else the first that cannot be seen, or else what was seen of all.
func worst(all ...Finding) Finding {
	for _, outcome := range []results.Outcome{results.Fail, results.Skip} {
		if i := slices.IndexFunc(all, func(f Finding) bool { return f.Outcome == outcome }); i >= 0 {
			return all[i]
		}
	}
	var seen []string
	for _, f := range all {
		seen = append(seen, f.Text)
	}
	return met("%s", strings.Join(seen, ", and "))
}

// library checks that one loads, and has some symbols.
func (h *host) library(name, remedy string, symbols ...string) Finding {
	if h.machine == nil {
		return inADump
	}
	if lacks, err := h.machine.Lacks(name, symbols...); err != nil {
		return missing(err.Error(), remedy)
	} else if lacks != nil {
		return missing(name+" lacks "+strings.Join(lacks, ", "), remedy)
	}
	return met("%s loads", name)
}

func (h *host) checkNCCL() Finding {
	switch {
	case h.machine.NoNCCL != nil: // a program may well bring its own, as PyTorch does
		return unseen(h.machine.NoNCCL)
	case h.efa:
		return atLeast("NCCL", h.machine.NCCL, "on EFA, install 2.31.2 or newer", 2, 31, 2)
	}
	return atLeast("NCCL", h.machine.NCCL, "GIN came with 2.28.7, and ginbench's kernels need 2.30.7", 2, 28, 7)
}

func (h *host) checkSettings() Finding {
	var against []string
	for _, name := range []string{"NCCL_GIN_ENABLE", "NCCL_WIN_ENABLE", "NCCL_CUMEM_ENABLE"} {
		// For the last, -2 leaves it to the GPU, and any other negative number is no.
		if n, setting := h.number(name, 1); n == 0 || name == "NCCL_CUMEM_ENABLE" && n < 0 && n != -2 {
			against = append(against, setting)
		}
	}
	if n, setting := h.number("NCCL_GIN_TYPE", -1); n != -1 && n < 2 {
		against = append(against, setting)
	}
	if n, setting := h.number("NCCL_IB_DISABLE", 0); n != 0 && !h.efa {
		against = append(against, setting)
	}
	if net, _ := h.tree.NCCL.Lookup("NCCL_NET"); h.efa && slices.Contains([]string{"socket", "ib"}, strings.ToLower(net.Value)) {
		against = append(against, net.String())
	}
	if against != nil {
		return missing(strings.Join(against, " and ")+" prevents GIN", "unset that")
	}
	return met("no setting prevents it")
}

func (h *host) checkRails() Finding {
	if n, setting := h.number("NCCL_CROSS_NIC", 2); n == 0 {
		return missing(setting+" allows GIN only between the GPUs of one rail", "unset it if the rails are joined")
	}
	return met("NCCL_CROSS_NIC is not 0")
}

func (h *host) checkGPUs() Finding {
	if h.machine.NoGPUs != nil {
		return unseen(h.machine.NoGPUs)
	}
	for _, g := range h.machine.GPUs {
		switch {
		case g.ComputeMajor < 7:
			return missing(fmt.Sprintf("GPU %s has compute capability %d", g.PCI, g.ComputeMajor), "GIN needs 7 or more")
		case !g.VirtualMemory:
			return missing("the driver has no virtual memory management (cuMem) for GPU "+g.PCI, "update it, or in a VM pass the whole GPU through")
		case !g.VirtualRDMA:
			return missing("the driver has no GPUDirect RDMA to the virtual memory of GPU "+g.PCI, "that needs a data-centre GPU, passed through whole in a VM")
		}
	}
	return met("the driver confirms it for %s", text.Count(len(h.machine.GPUs), "GPU", "GPUs"))
}

func (h *host) checkPeerAccess() Finding {
	if h.machine.NoGPUs != nil {
		return unseen(h.machine.NoGPUs)
	}
	for _, g := range h.machine.GPUs {
		if g.Unreachable != nil {
			return missing("GPU "+g.PCI+" cannot map "+strings.Join(g.Unreachable, ", ")+", so NCCL has no windows in a job that has both",
				"see nvidia-smi topo -p2p r, or give each job only GPUs that can map each other")
		}
	}
	if shown := len(h.machine.GPUs); shown < len(h.tree.GPUs) {
		return unseen(fmt.Sprintf("this process is shown %d of %d GPUs; under Slurm, use --gpus-per-node", shown, len(h.tree.GPUs)))
	}
	return met("no pair is refused")
}

func isEFA(p *topology.Port) bool { return p.NIC.PCI != nil && p.NIC.PCI.Driver == "efa" }

func isMLX5(p *topology.Port) bool { return p.NIC.PCI != nil && p.NIC.PCI.Driver == "mlx5_core" }

func (h *host) checkNIC() Finding {
	var active, against, unknown []string
	for _, p := range h.tree.Ports() {
		switch reason := h.tree.LeftOut(p); {
		case isEFA(p) != h.efa || p.NIC.PCI == nil:
		case p.Down():
			against = append(against, p.Name()+" is "+p.State)
		case reason != "":
			against = append(against, p.Name()+": "+reason)
		case p.State != "ACTIVE" || !h.efa && p.LinkLayer == "": // such as Slingshot, which has a plug-in
			unknown = append(unknown, p.Name())
		default:
			h.ports, active = append(h.ports, p), append(active, p.Name())
		}
	}
	list := func(all []string) string { return strings.Join(text.FirstFew(all, 4, "ports"), ", ") }
	switch {
	case active != nil:
		return met("%s", list(active))
	case unknown != nil:
		return unseen("not known to be active InfiniBand, RoCE or EFA: " + list(unknown))
	case h.tree.Unread != nil:
		return unseen(errors.Join(h.tree.Unread...))
	case against != nil:
		return missing(list(against), "bring a port up, and see that NCCL_IB_HCA allows it")
	}
	return missing("there is no RDMA NIC", "load its driver, or in a container ask for the RDMA devices")
}

const libibverbs = "libibverbs.so.1"

func (h *host) checkVerbs() Finding {
	if !h.machine.VerbsDevices {
		return missing("/dev/infiniband has no uverbs device that this user can open", "modprobe ib_uverbs, check its permissions, or pass /dev/infiniband into the container")
	}
	return h.library(libibverbs, "install rdma-core (libibverbs1 and ibverbs-providers)")
}

func (h *host) verbsLackDMABuf() bool {
	lacks, _ := h.machine.Lacks(libibverbs, "ibv_reg_dmabuf_mr") // checkVerbs reports a library that does not load
	return lacks != nil
}

// checkGPUDirect takes the kernel from which dma-buf serves, and the modules that serve without it.
func (h *host) checkGPUDirect(major, minor int, modules ...string) Finding {
	if i := slices.IndexFunc(modules, h.tree.Has); i >= 0 {
		return met("%s is loaded", filepath.Base(modules[i]))
	}
	const without, remedy = "nvidia_peermem is not loaded, and ", "modprobe nvidia_peermem, or use dma-buf with NVIDIA's open kernel modules"
	if n, setting := h.number("NCCL_DMABUF_ENABLE", 1); n == 0 {
		return missing(without+setting+" turns dma-buf off", "unset that, or modprobe nvidia_peermem")
	}
	switch {
	case h.tree.HasProprietaryDriver():
		return missing(without+"the proprietary nvidia module has no dma-buf", remedy)
	case h.machine == nil || h.machine.NoGPUs != nil:
		return unseen(without + "the driver could not be asked about dma-buf")
	case slices.ContainsFunc(h.machine.GPUs, func(g GPU) bool { return !g.DMABuf }):
		return missing(without+"the driver has no dma-buf for a GPU", remedy)
	}
	if h.verbsLackDMABuf() {
		return missing(without+"libibverbs is too old for dma-buf", "modprobe nvidia_peermem, or update rdma-core")
	}
	// NCCL asks the NIC's driver too, by trying a registration.
	if i := slices.IndexFunc(h.ports, func(p *topology.Port) bool { return !isMLX5(p) && !isEFA(p) }); i >= 0 {
		return unseen(without + "the driver of " + h.ports[i].Name() + " may have no dma-buf; ginbench check --transport verbs --mem_type device tries it")
	}
	if old, known := older(h.machine.Kernel, major, minor); old || !known {
		return unseen(fmt.Sprintf("%sdma-buf needs Linux %d.%d, or a back-port to this %s; modprobe nvidia_peermem to be sure", without, major, minor, h.machine.Kernel))
	}
	return met("the driver has dma-buf, on Linux %s", h.machine.Kernel)
}

func (h *host) checkMLX5() Finding {
	var drivers []string
	for _, p := range h.ports {
		if drivers = append(drivers, p.NIC.PCI.Driver); isMLX5(p) {
			return met("%s is one", p.Name())
		}
	}
	if drivers == nil || slices.Contains(drivers, "") {
		return unseen("no port that NCCL may use shows its driver")
	}
	return missing("the NICs' driver is "+drivers[0], "GDAKI needs a ConnectX-4 or newer, and other NICs use the proxy")
}

func (h *host) checkLibmlx5() Finding {
	return h.library("libmlx5.so.1", "install rdma-core 44 or newer (ibverbs-providers), in the container too", "mlx5dv_is_supported")
}

func (h *host) checkDevX() Finding {
	if h.checkLibmlx5().Outcome != results.Pass {
		return unseen("libmlx5 does not load")
	}
	return h.library("libmlx5.so.1", "install rdma-core 44 or newer",
		"mlx5dv_init_obj", "mlx5dv_query_device", "mlx5dv_devx_obj_create", "mlx5dv_devx_obj_destroy", "mlx5dv_devx_obj_query", "mlx5dv_devx_obj_modify",
		"mlx5dv_devx_general_cmd", "mlx5dv_devx_query_eqn", "mlx5dv_devx_umem_reg", "mlx5dv_devx_umem_reg_ex", "mlx5dv_devx_umem_dereg",
		"mlx5dv_devx_alloc_uar", "mlx5dv_devx_free_uar")
}

var peerMappingOverride = regexp.MustCompile(`(?mi)^RegistryDwords\w*:.*\bPeerMappingOverride=(0x)?0*1\b`)

func (h *host) checkPeerMapping() Finding {
	switch {
	case h.machine.DriverOptions == "":
		return unseen("/proc/driver/nvidia/params cannot be read")
	case peerMappingOverride.MatchString(h.machine.DriverOptions):
		return met("the driver has PeerMappingOverride=1")
	}
	return missing("the driver lacks PeerMappingOverride=1", `put options nvidia NVreg_RegistryDwords="PeerMappingOverride=1;" in /etc/modprobe.d, and reboot`)
}

// plugin looks where NCCL does for one that has GIN: NCCL_GIN_PLUGIN, and then the network's.
func (h *host) plugin() (name string, _ Finding) {
	if h.machine == nil {
		return "", inADump
	}
	symbols := []string{"ncclGinPlugin_v13", "ncclGinPlugin_v14"}
	if old, known := older(h.machine.NCCL, 2, 30, 7); old && known { // which still loads the earlier interfaces
		symbols = append(symbols, "ncclGinPlugin_v11", "ncclGinPlugin_v12")
	}
	var seen []string
	for _, kind := range []string{"gin", "net"} {
		setting, _ := h.tree.NCCL.Lookup("NCCL_" + strings.ToUpper(kind) + "_PLUGIN")
		if strings.EqualFold(setting.Value, "none") {
			seen = append(seen, setting.String()+" turns it off")
			continue
		}
		for given := range strings.SplitSeq(cmp.Or(setting.Value, "libnccl-"+kind+".so"), ",") {
			names := []string{given}
			if !strings.Contains(given, "/") && !strings.HasSuffix(given, ".so") {
				names = append(names, "libnccl-"+kind+"-"+given+".so")
			}
			for _, name := range names {
				lacks, err := h.machine.Lacks(name, symbols...)
				if err == nil && len(lacks) < len(symbols) {
					return name, met("%s has it", name)
				} else if kind == "net" || setting.Value != "" {
					seen = append(seen, cmp.Or(err, errors.New(name+" has no GIN")).Error())
				}
			}
		}
	}
	return "", missing(strings.Join(seen, ", "), "install aws-ofi-nccl 1.21 or newer, and name it in NCCL_NET_PLUGIN or put it on LD_LIBRARY_PATH")
}
