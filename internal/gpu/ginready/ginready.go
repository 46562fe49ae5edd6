package ginready

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/variables"
	"github.com/ginbench/ginbench/internal/sys/topology"
	"github.com/ginbench/ginbench/results"
)

// The names of the checks.
const (
	nccl           = "gin/nccl"
	settings       = "gin/settings"
	gpu            = "gin/gpu"
	peerAccess     = "gin/peer_access"
	nic            = "gin/nic"
	verbs          = "gin/verbs"
	rails          = "gin/rails"
	proxyGPUDirect = "gin/proxy_gpudirect"
	gdakiGPUDirect = "gin/gdaki_gpudirect"
	gdakiNIC       = "gin/gdaki_nic"
	gdakiLibrary   = "gin/gdaki_libmlx5"
	gdakiDevX      = "gin/gdaki_devx"
	peerMapping    = "gin/peer_mapping"
	efaPlugin      = "gin/efa_plugin"
	efaGDRCopy     = "gin/efa_gdrcopy"
	efaGPUDirect   = "gin/efa_gpudirect"
	gdaInstance    = "gin/efa_gda_instance"
	gdaDriver      = "gin/efa_gda_driver"
	gdaLibraries   = "gin/efa_gda_libraries"
	sameBackEnd    = results.GINSameBackEnd
)

var claims = []results.Check{
	{Name: nccl, Claim: "NCCL is new enough for GIN"},
	{Name: settings, Claim: "no setting of NCCL's turns off GIN or its windows"},
	{Name: gpu, Claim: "each GPU is a Volta or newer, and has RDMA to its virtual memory"},
	{Name: peerAccess, Claim: "the host's GPUs can map each other's memory"},
	{Name: nic, Claim: "NCCL may use an active RDMA port"},
	{Name: verbs, Claim: "libibverbs loads, and the NICs' devices are there"},
	{Name: rails, Claim: "GIN may connect ranks on different rails"},
	{Name: proxyGPUDirect, Claim: "the proxy can have the NIC access GPU memory"},
	{Name: gdakiGPUDirect, Claim: "GDAKI can have the NIC access GPU memory"},
	{Name: gdakiNIC, Claim: "there is an mlx5 NIC, for GDAKI"},
	{Name: gdakiLibrary, Claim: "libmlx5 loads, for GDAKI"},
	{Name: gdakiDevX, Claim: "libmlx5 has the DevX calls that GDAKI makes"},
	{Name: efaPlugin, Claim: "NCCL finds a plug-in with GIN for EFA"},
	{Name: efaGDRCopy, Claim: "GDRCopy is 2.5 or newer, for EFA"},
	{Name: efaGPUDirect, Claim: "EFA can access GPU memory"},
	{Name: gdaInstance, Claim: "the instance type has EFA-GDA"},
	{Name: gdaDriver, Claim: "the efa module is 3.3 or newer, for EFA-GDA"},
	{Name: gdaLibraries, Claim: "libfabric and rdma-core are new enough for EFA-GDA"},
	{Name: peerMapping, Claim: "the driver lets a GPU ring the NIC's doorbell"},
	{Name: sameBackEnd, Claim: "NCCL chooses the same back end on every host"},
	{Name: results.GINBackEnd, Claim: "NCCL has a back end for GIN"},
}

// Finding is how a check ended on one host. Skip means that it cannot tell.
type Finding struct {
	Outcome results.Outcome
	Text    string
}

func met(format string, args ...any) Finding {
	return Finding{results.Pass, fmt.Sprintf(format, args...)}
}

func missing(seen, remedy string) Finding { return Finding{results.Fail, seen + "; " + remedy} }

func unseen(why any) Finding { return Finding{results.Skip, fmt.Sprint("cannot tell: ", why)} }

// Report is what was found on one host. It has only the checks that apply to its kind of NIC.
type Report struct {
	Host     string
	Findings map[string]Finding // by check
	BackEnd  string             // that NCCL should choose, if nothing that it needs is known to be missing
}

// Examine takes no machine for a dump.
func Examine(name string, tree *topology.Host, machine *Machine) Report {
	h := &host{Report: Report{Host: name, Findings: map[string]Finding{}}, tree: tree, machine: machine}
	if !slices.ContainsFunc(tree.GPUs, func(d *topology.Device) bool { return d.Vendor == topology.NVIDIA }) && (machine == nil || machine.GPUs == nil) {
		h.Findings[results.GINBackEnd] = Finding{results.Skip, "found no NVIDIA GPU"}
		return h.Report
	}
	h.checkAll()
	h.Findings[results.GINBackEnd] = h.choose()
	for check, f := range h.Findings {
		h.Findings[check] = Finding{f.Outcome, variables.Redact(f.Text, variables.Own())}
	}
	return h.Report
}

// Unanswered is the report of a host that could not be examined.
func Unanswered(name string, why error) Report {
	return Report{Host: name, Findings: map[string]Finding{results.GINBackEnd: unseen(why)}}
}

// backEnd is one of NCCL's, whose number is for NCCL_GIN_TYPE.
type backEnd struct {
	name   string
	number int
	needs  []string
	// late are needs that NCCL looks at only once it has chosen, and so it does not fall back for them.
	late []string
}

var (
	everyBackEnd = []string{nccl, settings, gpu, peerAccess, nic, verbs}
	everyOnEFA   = []string{efaPlugin, efaGDRCopy, efaGPUDirect}

	// These are in NCCL's order.
	onVerbs = []backEnd{{"gdaki", 3, []string{gdakiNIC, gdakiLibrary, gdakiGPUDirect}, []string{gdakiDevX}}, {"proxy", 2, []string{proxyGPUDirect}, nil}}
	onEFA   = []backEnd{{"proxy", 2, everyOnEFA, nil}, {"efa_gda", 5, append([]string{gdaInstance, gdaDriver, gdaLibraries, peerMapping}, everyOnEFA...), nil}}
)

// those picks the checks that ended one way.
func (r Report) those(outcome results.Outcome, checks ...[]string) []string {
	return slices.DeleteFunc(slices.Concat(checks...), func(check string) bool { return r.Findings[check].Outcome != outcome })
}

func (r Report) reasons(checks []string) string {
	var all []string
	for _, check := range checks {
		all = append(all, fmt.Sprintf("%s (%s)", r.Findings[check].Text, check))
	}
	return strings.Join(all, ". Also, ")
}

// choose follows NCCL, which takes the first back end that starts and that NCCL_GIN_TYPE allows.
func (h *host) choose() Finding {
	if lacks := h.those(results.Fail, everyBackEnd); len(lacks) > 0 {
		return Finding{results.Fail, "no GIN: " + h.reasons(lacks)}
	}
	offered := onVerbs
	if h.efa {
		offered = onEFA
	} else if h.machine != nil {
		// Where the kernel and libibverbs have dma-buf, NCCL takes that for GPUDirect, and asks the GPU only when it connects.
		if old, _ := older(h.machine.Kernel, 5, 12); !old && !h.verbsLackDMABuf() && h.Findings[proxyGPUDirect].Outcome != results.Fail {
			offered = []backEnd{{"gdaki", 3, []string{gdakiNIC, gdakiLibrary}, []string{gdakiGPUDirect, gdakiDevX}}, onVerbs[1]}
		}
	}
	forced, setting := h.number("NCCL_GIN_TYPE", -1)
	if forced != -1 {
		offered = slices.DeleteFunc(slices.Clone(offered), func(b backEnd) bool { return b.number != forced })
	}
	if plugin, has := h.plugin(); !h.efa && has.Outcome == results.Pass {
		return unseen("NCCL tries the plug-in " + plugin + " first, whose needs are not known; NCCL_DEBUG=INFO names what it takes")
	} else if len(offered) == 0 {
		return missing("no GIN: "+setting+" asks for a back end that NCCL does not have for these NICs", "unset it")
	}
	var lacks, passedOver []string
	for _, b := range offered {
		if lacks = h.those(results.Fail, b.needs); len(lacks) > 0 {
			passedOver = append(passedOver, fmt.Sprintf("not %s, for %s", b.name, strings.Join(lacks, ", ")))
			if h.efa { // where NCCL takes only the proxy unless it is told otherwise
				break
			}
			continue
		}
		if late := h.those(results.Fail, b.late); len(late) > 0 {
			return Finding{results.Fail, "no GIN: NCCL will choose " + b.name + " and then fail: " + h.reasons(late) + ". NCCL_GIN_TYPE=2 asks for the proxy instead"}
		}
		h.BackEnd = b.name
		choice := strings.Join(slices.Concat([]string{"NCCL should choose " + b.name}, passedOver, h.remarks(forced)), "; ")
		if open := h.those(results.Skip, everyBackEnd, b.needs, b.late); len(open) > 0 {
			return unseen(strings.Join(open, ", ") + " could not be seen. If all is well there, " + choice)
		}
		return met("%s", choice)
	}
	return Finding{results.Fail, "no GIN" + text.If(forced != -1, " with "+setting) + ": " + h.reasons(lacks)}
}

// remarks say how the chosen back end is limited, or could be bettered.
func (h *host) remarks(forced int) (all []string) {
	if h.Findings[rails].Outcome == results.Fail {
		all = append(all, "only within rails, for "+rails)
	}
	if h.BackEnd == "gdaki" && h.Findings[peerMapping].Outcome == results.Fail {
		all = append(all, "a CPU thread may have to ring its doorbells, for "+peerMapping)
	}
	if h.efa && forced == -1 && len(h.those(results.Fail, onEFA[1].needs)) == 0 {
		all = append(all, "NCCL_GIN_TYPE=5 with NCCL_SYM_GIN_KERNELS_ENABLE=0 asks for efa_gda")
	}
	return all
}

// Judge gives a check for each host that lacks something. Hosts share one where they cannot tell for the same reason,
// and a check passes only if it does wherever it applies. None is a reason to drain.
func Judge(reports []Report) (all []results.Check) {
	reports = compare(reports)
	for _, claim := range claims {
		type kind struct {
			Finding
			backEnd string
		}
		var kinds []kind
		hosts, passes := map[kind][]string{}, true
		for _, r := range reports {
			f, applies := r.Findings[claim.Name]
			k := kind{f, text.If(claim.Name == results.GINBackEnd, r.BackEnd)}
			if applies && hosts[k] == nil {
				kinds = append(kinds, k)
			}
			hosts[k], passes = append(hosts[k], r.Host), passes && (!applies || f.Outcome == results.Pass)
		}
		for _, k := range kinds {
			c := claim
			c.Outcome, c.Provider = k.Outcome, k.backEnd
			if k.Outcome == results.Fail {
				for _, host := range hosts[k] {
					c.Host, c.Reason = host, host+": "+k.Text
					all = append(all, c)
				}
			} else if k.Outcome == results.Skip || passes {
				c.Reason = strings.Join(text.FirstFew(hosts[k], 8, "hosts"), ", ") + ": " + k.Text
				all = append(all, c)
			}
		}
	}
	return all
}

// compare adds the check of several hosts: NCCL gives a communicator no GIN unless all its ranks have the same back end.
func compare(reports []Report) []Report {
	votes, usual, sure := map[string]int{}, "", true
	for _, r := range reports {
		sure = sure && r.Findings[results.GINBackEnd].Outcome == results.Pass
		if r.BackEnd != "" {
			if votes[r.BackEnd]++; votes[r.BackEnd] > votes[usual] {
				usual = r.BackEnd
			}
		}
	}
	if len(reports) < 2 || usual == "" {
		return reports
	}
	reports = slices.Clone(reports)
	for i, r := range reports {
		f := met("%s", usual)
		if r.BackEnd != "" && r.BackEnd != usual {
			f = missing(fmt.Sprintf("no GIN: NCCL would choose %s here, but %d of %d hosts get %s", r.BackEnd, votes[usual], len(reports), usual),
				"install what this host lacks, or set NCCL_GIN_TYPE=2 on all hosts to use the proxy")
		} else if !sure {
			f = unseen("not every host is known to have a back end")
		}
		reports[i].Findings = maps.Clone(r.Findings)
		reports[i].Findings[sameBackEnd] = f
	}
	return reports
}

// Cause says, in the words of the checks, why a job on these hosts has no GIN between all its ranks.
func Cause(reports []Report) string {
	checks := Judge(reports)
	first := func(name string, outcome results.Outcome) string {
		if i := slices.IndexFunc(checks, func(c results.Check) bool { return c.Name == name && c.Outcome == outcome }); i >= 0 {
			return "ginbench doctor finds on " + checks[i].Reason
		}
		return ""
	}
	return cmp.Or(first(results.GINBackEnd, results.Fail), first(sameBackEnd, results.Fail), first(rails, results.Fail), first(results.GINBackEnd, results.Skip),
		"ginbench doctor finds no prerequisite of GIN missing")
}
