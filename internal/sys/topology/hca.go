package topology

import (
	"slices"
	"strconv"
	"strings"
)

// LeftOut names the setting of NCCL_IB_HCA if that keeps jobs off a port, and otherwise gives nothing. The
// variable does not apply to EFA or Slingshot.
func (h *Host) LeftOut(p *Port) string {
	setting, _ := h.NCCL.Lookup("NCCL_IB_HCA")
	if p.LinkLayer == "" || hcaAllows(setting.Value, p) {
		return ""
	}
	return setting.String() + " leaves it out"
}

// AllowedPorts lists those that are not left out.
func (h *Host) AllowedPorts() []*Port {
	return slices.DeleteFunc(h.Ports(), func(p *Port) bool { return h.LeftOut(p) != "" })
}

// hcaAllows reads a list of NAME[:PORT[:RAIL[:PLANE]]]. A name is a prefix, unless the list starts with =. A list
// that starts with ^ is of those to leave out.
func hcaAllows(list string, p *Port) bool {
	list, excludes := strings.CutPrefix(list, "^")
	list, exact := strings.CutPrefix(list, "=")
	entries := strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
	matches := len(entries) == 0 || slices.ContainsFunc(entries, func(entry string) bool {
		name, rest, _ := strings.Cut(entry, ":")
		port, _, _ := strings.Cut(rest, ":")
		named := name == p.NIC.Name || !exact && name != "" && strings.HasPrefix(p.NIC.Name, name)
		return named && (port == "" || strings.TrimSpace(port) == strconv.Itoa(p.Number))
	})
	return matches != excludes
}
