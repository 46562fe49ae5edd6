package ranges

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// HostList writes names as Slurm does, such as "gpu[08-10,12],login".
func HostList(names []string) string {
	type host struct {
		prefix, digits string
		number         int
	}
	var hosts []host
	for _, name := range names {
		h := host{prefix: strings.TrimRight(name, "0123456789")}
		h.digits = name[len(h.prefix):]
		if len(h.digits) > 9 { // too long to count with
			h = host{prefix: name}
		}
		h.number, _ = strconv.Atoi(h.digits)
		hosts = append(hosts, h)
	}
	slices.SortFunc(hosts, func(a, b host) int {
		return cmp.Or(cmp.Compare(a.prefix, b.prefix), cmp.Compare(len(a.digits), len(b.digits)), cmp.Compare(a.number, b.number))
	})
	hosts = slices.Compact(hosts)
	var parts []string
	for len(hosts) > 0 {
		var runs []string
		first, end := hosts[0], 0
		for ; end < len(hosts) && hosts[end].prefix == first.prefix && (end == 0 || first.digits != ""); end++ {
			low := hosts[end]
			// A range has the width of its first number.
			for end+1 < len(hosts) && low.digits != "" && hosts[end+1].prefix == low.prefix &&
				hosts[end+1].digits == fmt.Sprintf("%0*d", len(low.digits), hosts[end].number+1) {
				end++
			}
			runs = append(runs, low.digits)
			if hosts[end] != low {
				runs[len(runs)-1] += "-" + hosts[end].digits
			}
		}
		parts, hosts = append(parts, first.prefix+first.digits), hosts[end:]
		if end > 1 {
			parts[len(parts)-1] = first.prefix + "[" + strings.Join(runs, ",") + "]"
		}
	}
	return strings.Join(parts, ",")
}

// ExpandHostList reads a list that Slurm has written, in its order. It gives nil for one that it cannot read, or
// that has more than most names.
func ExpandHostList(list string, most int) (names []string) {
	for _, item := range regexp.MustCompile(`(?:[^,\[]|\[[^\]]*\])+`).FindAllString(list, -1) {
		prefix, rest, bracketed := strings.Cut(item, "[")
		if !bracketed {
			names = append(names, item)
			continue
		}
		runs, rest, _ := strings.Cut(rest, "]")
		suffixes := []string{""}
		if rest != "" {
			suffixes = ExpandHostList(rest, most)
		}
		for run := range strings.SplitSeq(runs, ",") {
			from, to, _ := strings.Cut(run, "-")
			low, err1 := strconv.ParseUint(from, 10, 31)
			high, err2 := strconv.ParseUint(cmp.Or(to, from), 10, 31)
			if err1 != nil || err2 != nil || high < low || suffixes == nil || len(names)+int(high-low+1)*len(suffixes) > most {
				return nil
			}
			for number := low; number <= high; number++ {
				for _, suffix := range suffixes {
					names = append(names, fmt.Sprintf("%s%0*d%s", prefix, len(from), number, suffix))
				}
			}
		}
	}
	if len(names) > most {
		return nil
	}
	return names
}
