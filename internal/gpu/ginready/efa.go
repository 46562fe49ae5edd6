package ginready

import (
	"fmt"
	"regexp"

	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/results"
)

const installEFA = "run the EFA installer 1.50 or newer"

func (h *host) checkGDRCopy() Finding {
	const remedy = "install GDRCopy 2.5 or newer, both its library and its module"
	module := missing("gdrdrv is not loaded", remedy)
	if h.tree.Has("module/gdrdrv") {
		module = atLeast("gdrdrv", topology.Text(h.tree.Root, "module/gdrdrv/version"), remedy, 2, 5)
	} else if !h.tree.Has("module") {
		module = inADump
	}
	return worst(module, h.library("libgdrapi.so", remedy, "gdr_pin_buffer_v2"))
}

// checkEFAGPUDirect never finds it missing, since Amazon's efa module has a way of its own.
func (h *host) checkEFAGPUDirect() Finding {
	if f := h.checkGPUDirect(5, 16, "module/efa_nv_peermem"); f.Outcome == results.Pass {
		return f
	}
	return unseen("found neither efa_nv_peermem nor dma-buf; ginbench check --transport ofi --mem_type device tries a registration")
}

var (
	instancesWithGDA    = regexp.MustCompile(`^(p5en|p6-b200|p6-b300)\.`)
	instancesWithoutGDA = regexp.MustCompile(`^(p3dn|p4de?|p5e?|g[456]\w*)\.`)
)

func (h *host) checkInstance() Finding {
	switch name := topology.Text(h.tree.Root, "class/dmi/id/product_name"); {
	case instancesWithGDA.MatchString(name):
		return met("it is %s", name)
	case instancesWithoutGDA.MatchString(name):
		return missing("it is "+name, "AWS lists P5en, P6-B200 and P6-B300, and the others have the proxy")
	default:
		return unseen(fmt.Sprintf("the instance type %q is not known", name))
	}
}

func (h *host) checkEFADriver() Finding {
	return atLeast("the efa module", topology.Text(h.tree.Root, "module/efa/version"), installEFA, 3, 3)
}

// checkEFALibraries asks for the plug-in's own libfabric, which need not be the one on the loader's path.
func (h *host) checkEFALibraries() Finding {
	fabric := unseen("there is no plug-in to ask for its libfabric")
	if plugin, _ := h.plugin(); plugin != "" {
		if major, minor, err := h.machine.Libfabric(plugin); err != nil {
			fabric = unseen(err)
		} else {
			fabric = atLeast("libfabric", fmt.Sprintf("%d.%d", major, minor), installEFA+", for 2.6", 2, 6)
		}
	}
	return worst(fabric, h.library("libefa.so.1", installEFA+", for its rdma-core", "efadv_create_comp_cntr"))
}
