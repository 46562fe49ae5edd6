package nccltests

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// refusedFlag is one of nccl-tests' that ginbench takes only with the value that asks for nothing.
type refusedFlag struct{ name, shorthand, harmless, instead string }

var refusedFlags = []refusedFlag{
	{"parallel_init", "p", "0", "leave it out: each rank is a process, so they all start in parallel"},
	{"stream_null", "y", "0", "leave it out: kernels always have a stream of their own"},
	{"report_cputime", "C", "0", "leave it out: the time is always that of the completed collective"},
	{"cta_policy", "x", "0", "set NCCL_CTA_POLICY, and use --transport nccl --algo library"},
	{"device_implementation", "D", "0", "choose with --algo, and with --transport cuda or nccl"},
	{"device_cta_count", "V", "", "leave it out: the number of blocks follows from the size"},
	{"host_rma_implementation", "H", "0", "leave it out: one-sided collectives are timed from the GPU, with --transport nccl"},
	{"memory", "M", "0", "leave it out: a rank takes the two buffers and a few MiB of scratch"},
	{"per_iter_skip", "K", "0", "use -w/--warmup_iters to leave out the first iterations"},
	{"tuning", "U", "0", "set NCCL_DEBUG=INFO and NCCL_DEBUG_SUBSYS=TUNING to see NCCL's choices"},
}

// AddRefusedFlags defines those flags, and keeps them out of the help.
func AddRefusedFlags(flags *pflag.FlagSet) {
	for _, f := range refusedFlags {
		flags.VarPF(f, f.name, f.shorthand, "").Hidden = true
	}
}

func (f refusedFlag) Type() string   { return "N" }
func (f refusedFlag) String() string { return f.harmless }

func (f refusedFlag) Set(text string) error {
	if text != f.harmless || text == "" {
		return fmt.Errorf("ginbench does not support this option of nccl-tests; %s", f.instead)
	}
	return nil
}

// Completions gives the flags that a long name may be short for, as with getopt_long. Those that have a
// letter are nccl-tests' own, and go first, so that ours spoil no abbreviation of theirs.
func Completions(flags *pflag.FlagSet, typed string) (names []string) {
	for _, onlyTheirs := range []bool{true, false} {
		flags.VisitAll(func(flag *pflag.Flag) {
			if strings.HasPrefix(flag.Name, typed) && onlyTheirs == (flag.Shorthand != "") {
				names = append(names, flag.Name)
			}
		})
		if names != nil {
			break
		}
	}
	return names
}

// AcceptAbbreviations must follow the definition of every flag.
func AcceptAbbreviations(flags *pflag.FlagSet) {
	var exact []string
	flags.VisitAll(func(flag *pflag.Flag) { exact = append(exact, flag.Name) })
	flags.SetNormalizeFunc(func(flags *pflag.FlagSet, typed string) pflag.NormalizedName {
		if !slices.Contains(exact, typed) {
			if names := Completions(flags, typed); len(names) == 1 {
				typed = names[0]
			}
		}
		return pflag.NormalizedName(typed)
	})
}
