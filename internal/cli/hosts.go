package cli

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/sys/ranges"
)

var nodeFlags = []string{"nnodes", "node_rank", "master_addr", "master_port"}

const maxSSHHosts = 4096

func (j *job) addHostFlags(flags *pflag.FlagSet) {
	j.flags = flags
	flags.Var(hostList{&j.SSHHosts}, "hosts", "start the job over ssh on these hosts, such as n1,n2 or n[1-8]")
	flags.Var(count[int]{&j.Nodes.Count, 1, 1 << 20}, "nnodes", "join a job of N hosts without a launcher; run the same command once on each host")
	flags.Var(optional{&j.Nodes.Rank, 0, 1<<20 - 1}, "node_rank", "with --nnodes, this host's number, counted from 0 (default: JOB_COMPLETION_INDEX)")
	flags.StringVar(&j.Nodes.MasterAddr, "master_addr", "", "with --nnodes, the name or `ADDRESS` of host 0")
	flags.Var(count[int]{&j.Nodes.MasterPort, 1, 1<<16 - 1}, "master_port", "with --nnodes, the port on which host 0 listens (default: 29500)")
}

// maySpanHosts reports whether --np counts the ranks of each of several hosts.
func (j *job) maySpanHosts() bool {
	job, _ := j.Nodes.Find()
	return j.SSHHosts != nil || j.Nodes.Count > 1 || job != nil && (job.IsNode() || job.Launcher() == "local")
}

// hostList is names with commas between, each of which may have ranges as in Slurm.
type hostList struct{ target *[]string }

func (h hostList) Type() string   { return "LIST" }
func (h hostList) String() string { return strings.Join(*h.target, ",") }

func (h hostList) Set(text string) error {
	names := ranges.ExpandHostList(strings.ReplaceAll(text, ", ", ","), maxSSHHosts)
	// ssh would take a name that starts with a dash for an option.
	unfit := func(name string) bool {
		return name == "" || name[0] == '-' || strings.ContainsFunc(name, unicode.IsSpace)
	}
	if len(names) == 0 || slices.ContainsFunc(names, unfit) {
		return fmt.Errorf("want up to %d names of hosts, such as n1,n2 or n[1-8]", maxSSHHosts)
	}
	*h.target = names
	return nil
}

// withoutFlags takes some flags, each of which has a value, out of the arguments.
func withoutFlags(flags *pflag.FlagSet, args []string, names ...string) (kept []string) {
	args = respell(args)
	for i := 0; i < len(args); i++ {
		name, _, hasValue := strings.Cut(args[i], "=")
		name, isLong := strings.CutPrefix(name, "--")
		if flag := flags.Lookup(name); !isLong || flag == nil || !slices.Contains(names, flag.Name) { // Lookup knows abbreviations
			kept = append(kept, args[i])
		} else if !hasValue {
			i++
		}
	}
	return kept
}
