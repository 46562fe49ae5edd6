package nccltests

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// refusedFlag is one of nccl-tests' that ginbench takes only with the value that asks for nothing.
type refusedFlag struct{ name, shorthand, harmless, instead string }

var refusedFlags = []refusedFlag{
	{"stream_null", "y", "0", "leave it out: kernels always have a stream of their own"},
	{"host_rma_implementation", "H", "0", "leave it out: one-sided collectives are timed from the GPU, with --transport nccl"},
	{"tuning", "U", "0", "it needs a profiler plug-in; set NCCL_DEBUG=INFO and NCCL_DEBUG_SUBSYS=TUNING to see NCCL's choices"},
}

// rcclFlags are those that rccl-tests adds.
var rcclFlags = []refusedFlag{
	{"memory_type", "Y", "coarse", "leave it out: the transport decides where the buffers are"},
	{"out_of_place", "O", "1", "leave it out: --format nccl always has both placements"},
	{"delay_inout_place", "q", "0", "leave it out: each placement has a warm-up of its own"},
	{"cache_flush", "F", "0", "leave it out: no cache is flushed between iterations"},
	{"rotating_tensor", "E", "0", "leave it out: every iteration uses the same buffers"},
	{"rccl_output_format", "Z", "", "use --format csv or --format json"},
	{"rccl_output_file", "X", "", "use -J for a record, or redirect --format csv"},
	{"output_algo_proto_channels", "A", "0", "leave it out: each row of the record has its algorithm"},
}

// AddRefusedFlags defines those flags, and keeps them out of the help.
func AddRefusedFlags(flags *pflag.FlagSet) {
	for _, f := range slices.Concat(refusedFlags, rcclFlags) {
		flags.VarPF(f, f.name, f.shorthand, "").Hidden = true
	}
}

func (f refusedFlag) Type() string   { return "N" }
func (f refusedFlag) String() string { return f.harmless }

func (f refusedFlag) Set(text string) error {
	tool := "nccl-tests"
	_, noNumber := strconv.Atoi(text)
	for _, theirs := range rcclFlags {
		// Older versions of rccl-tests have -y for -Y.
		if theirs == f || noNumber != nil && f.shorthand == "y" && theirs.shorthand == "Y" {
			f, tool = theirs, "rccl-tests"
		}
	}
	if text != f.harmless || text == "" {
		return fmt.Errorf("ginbench does not support this option of %s; %s", tool, f.instead)
	}
	return nil
}

// Completions gives the flags that a long name may be short for, as with getopt_long. Those that have a
// letter are nccl-tests' own, and go first, so that ours spoil no abbreviation of theirs.
func Completions(flags *pflag.FlagSet, typed string) (names []string) {
	for _, onlyTheirs := range []bool{true, false} {
		flags.VisitAll(func(flag *pflag.Flag) {
			ofRCCL := slices.ContainsFunc(rcclFlags, func(f refusedFlag) bool { return f.name == flag.Name })
			if !ofRCCL && strings.HasPrefix(flag.Name, typed) && onlyTheirs == (flag.Shorthand != "") {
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
