package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/units"
)

// flagGroup is a heading of --help, with the names of the flags under it.
type flagGroup struct{ heading, names string }

func (g flagGroup) has(name string) bool { return slices.Contains(strings.Fields(g.names), name) }

// sharedGroups follow a command's common flags, and those that are in no group.
var sharedGroups = []flagGroup{
	{"Sizes and iterations", "minbytes maxbytes stepfactor stepbytes iters warmup_iters duration"},
	{"Starting the job", "np hosts nnodes node_rank master_addr master_port require_hosts timeout"},
	{"Network", "transport interface nic gid_index tclass sl mtu qps"},
	{"GIN (GPU-initiated networking)", "gin_strong_signal gin_skip_credit_check variants gin_ag gin_tx_depth gin_rsm engine"},
	{"GPUs and memory", "gpu gpu_path gpu_reference local_mem_type remote_mem_type mem_type arena guard"},
	{"Output", "format output_file store repeat label histogram"},
	{"Selecting the baseline and the new launches", "base_label base_since base_until base_last new_label new_since new_until new_last"},
	{"Help", "version help"},
}

// These are parts of several commands' common flags.
const (
	commonSizeFlags = " minbytes maxbytes stepfactor iters"
	commonJobFlags  = " np hosts transport format output_file"
)

func (c command) help() string {
	var page strings.Builder
	fmt.Fprintf(&page, "%s\n\nUsage: %s [flags]\n", c.summary, strings.TrimSpace(c.title()+" "+c.operands))
	if c.name == "" && c.executable == "" {
		page.WriteString("       ginbench COMMAND [flags]\n\nCommands (each has its own --help):\n")
		for _, other := range commands() {
			fmt.Fprintf(&page, "  %-15s %s\n", other.name, other.summary)
		}
	}
	fmt.Fprintf(&page, "\nExamples:\n  %s\n", strings.Join(c.examples, "\n  "))

	groups, ungrouped := []flagGroup{{"Flags", ""}}, 0
	if c.common != "" {
		groups, ungrouped = slices.Concat([]flagGroup{{"Common flags", c.common}, {"More flags", ""}}, sharedGroups), 1
	}
	sections := make([]string, len(groups))
	c.eachFlag(func(flag *pflag.Flag, words string) {
		index := slices.IndexFunc(groups, func(g flagGroup) bool { return g.has(flag.Name) })
		if index < 0 {
			index = ungrouped
		}
		sections[index] += helpOf(flag, words).lines()
	})
	for i, section := range sections {
		if section != "" {
			fmt.Fprintf(&page, "\n%s:\n%s", groups[i].heading, section)
		}
	}
	return page.String()
}

// flagHelp is what --help and the manual say of a flag.
type flagHelp struct {
	syntax, meaning, byDefault string
	choices                    []string // nil if the meaning names them all
}

// helpOf takes a default that is no plain value from the end of the flag's usage, as in "(default: the nearest)".
func helpOf(flag *pflag.Flag, words string) flagHelp {
	value, usage := pflag.UnquoteUsage(flag)
	h := flagHelp{syntax: text.Words("--"+flag.Name, value), meaning: usage}
	if flag.Shorthand != "" {
		h.syntax = "-" + flag.Shorthand + ", " + h.syntax
	}
	if meaning, inWords, found := strings.Cut(usage, " (default: "); found {
		h.meaning, h.byDefault = meaning, strings.TrimSuffix(inWords, ")")
	} else if bytes, err := strconv.ParseInt(flag.DefValue, 10, 64); err == nil && bytes > 0 && value == "SIZE" {
		h.byDefault = units.Size(bytes)
	} else if flag.DefValue != "0" && flag.DefValue != "false" {
		h.byDefault = flag.DefValue
	}
	named := strings.FieldsFunc(h.meaning, func(r rune) bool { return strings.ContainsRune(" ,;:", r) })
	if choices := strings.Fields(words); slices.ContainsFunc(choices, func(word string) bool { return !slices.Contains(named, word) }) {
		h.choices = choices
	}
	return h
}

func (h flagHelp) description() string {
	return h.meaning + text.If(h.choices != nil, ": "+strings.Join(h.choices, ", ")) + text.If(h.byDefault != "", " (default: "+h.byDefault+")")
}

func (h flagHelp) lines() string {
	lead := fmt.Sprintf("  %-29s ", text.If(strings.HasPrefix(h.syntax, "--"), "    ")+h.syntax)
	return text.Wrap(lead, strings.Repeat(" ", len(lead)), h.description())
}
