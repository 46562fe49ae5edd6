package cli

import (
	"io"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/cli/nccltests"
	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/results/store"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/sys/ncclconf"
)

// These name a file that a command replaces, and files or folders that it reads.
var (
	outputFlags    = []string{"output_file", "output"}
	inputFlags     = []string{"routing", "limits", "pinned"}
	inputVariables = []string{nccltests.MatrixVariable, "NCCL_TOPO_FILE", "NCCL_GRAPH_FILE"}
)

// usedFile is a path, and the words for what the command does with it.
type usedFile struct{ path, use string }

func filesOf(flags *pflag.FlagSet, names ...string) (files []usedFile) {
	flags.Visit(func(flag *pflag.Flag) { // Lookup would take a name for an abbreviation
		if slices.Contains(names, flag.Name) && flag.Value.String() != "" {
			files = append(files, usedFile{flag.Value.String(), flagName(flag)})
		}
	})
	return files
}

// refuseOverwriting keeps an output from replacing an input or another output, however their paths are spelt.
func (in *invocation) refuseOverwriting(flags *pflag.FlagSet) error {
	outputs := filesOf(flags, outputFlags...)
	if outputs == nil {
		return nil
	}
	inputs := in.inputs(flags)
	for i, output := range outputs {
		others := inputs
		if !format.IsStream(output.path) { // to which several outputs can add
			others = slices.Concat(inputs, outputs[:i], outputs[i+1:], filesOf(flags, "store"), in.redirections())
		}
		for _, other := range others {
			if format.SameFile(output.path, other.path) {
				return usagef("%s %s would replace the file of %s; choose another name", output.use, text.Printable(output.path), other.use)
			}
		}
		if store.Holds(output.path) {
			return usagef("%s %s would replace a stored launch; choose another name", output.use, text.Printable(output.path))
		}
	}
	return nil
}

func (in *invocation) inputs(flags *pflag.FlagSet) (inputs []usedFile) {
	named := filesOf(flags, inputFlags...)
	for _, operand := range in.operands {
		named = append(named, usedFile{operand, "the results"})
	}
	for _, input := range named {
		files, _, _, _ := store.Files(input.path) // whatever reads it reports an error
		for _, file := range files {
			inputs = append(inputs, usedFile{file, input.use})
		}
	}
	for _, name := range inputVariables {
		inputs = append(inputs, usedFile{os.Getenv(name), name})
	}
	for _, file := range ncclconf.Files() {
		inputs = append(inputs, usedFile{file, "NCCL's settings"})
	}
	return append(inputs, usedFile{"/proc/self/exe", "ginbench itself"})
}

func (in *invocation) redirections() (files []usedFile) {
	for _, stream := range []struct {
		writer io.Writer
		usedFile
	}{{in.stdout, usedFile{"/proc/self/fd/1", "standard output"}}, {in.stderr, usedFile{"/proc/self/fd/2", "standard error"}}} {
		if stream.writer == os.Stdout || stream.writer == os.Stderr {
			files = append(files, stream.usedFile)
		}
	}
	return files
}
