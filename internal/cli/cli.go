// Package cli is the command line of ginbench.
package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/cli/nccltests"
	"github.com/ginbench/ginbench/internal/launch"
	"github.com/ginbench/ginbench/internal/results/variables"
	"github.com/ginbench/ginbench/internal/run"
	"github.com/ginbench/ginbench/results"
)

// Main carries out a command line, and returns the status to exit with. An empty version stands for the
// module's. A command that needs ranks, and has no launcher, runs this process's executable again for them.
func Main(version, program string, args []string, stdout, stderr io.Writer) int {
	in := &invocation{program: program, args: args, build: run.ThisBuild(version), stdout: stdout, stderr: stderr}
	return in.main()
}

func (in *invocation) main() int {
	a, reply, err := in.parse()
	switch {
	case err != nil:
		return a.refuse(in, err)
	case reply != "":
		in.printOnce(reply)
		return run.ExitOK
	}
	status, err := a.run(in)
	if err != nil {
		return run.Complain(in.stderr, err)
	}
	return status
}

// invocation is one call of the program.
type invocation struct {
	program        string
	args           []string
	build          results.Build
	stdout, stderr io.Writer

	command  command
	operands []string
	warned   map[string]bool
}

var usagef = run.Usagef

// usage makes an error a usage error.
func usage(err error) error { return usagef("%w", err) }

// printOnce prints on rank 0 alone, if a launcher has started several.
func (in *invocation) printOnce(text string) {
	if job, _ := launch.Find(); job == nil || job.Rank() == 0 || job.IsNode() {
		_, _ = io.WriteString(in.stdout, text)
	}
}

// warn prints a warning once, however often its file is read.
func (in *invocation) warn(warning any) {
	if in.warned == nil {
		in.warned = map[string]bool{}
	}
	if line := variables.Redact(fmt.Sprintln("ginbench: warning:", warning), nil); !in.warned[line] {
		in.warned[line] = true
		_, _ = io.WriteString(in.stderr, line)
	}
}

// parse returns an action even with an error, to report that. A reply, as to --help, is all that there is to do.
func (in *invocation) parse() (a action, reply string, err error) {
	c, rest := in.command, respell(in.args)
	if c.executable == "" {
		c, rest, err = splitCommand(filepath.Base(in.program), rest)
	}
	a, flags := c.start()
	in.command = c
	if err != nil {
		return a, "", err
	}
	if err := flags.Parse(rest); err != nil {
		hint := ""
		if unknown := (*pflag.NotExistError)(nil); errors.As(err, &unknown) && unknown.GetSpecifiedShortnames() == "" {
			var names []string
			c.eachFlag(func(flag *pflag.Flag, _ string) { names = append(names, flag.Name) })
			hint = suggestion(unknown.GetSpecifiedName(), "--", names)
			if names := nccltests.Completions(flags, unknown.GetSpecifiedName()); len(names) > 1 && (c.abbreviates || c.program != nil) {
				hint = "; it could be --" + strings.Join(names, " or --")
			}
		}
		return a, "", usagef("%w%s (see %s --help)", err, hint, c.title())
	}
	help, _ := flags.GetBool("help")
	version, _ := flags.GetBool("version") // which not every command has
	switch in.operands = flags.Args(); {
	case help:
		return a, c.help(), nil
	case version:
		return a, fmt.Sprintf("%s %s\n", filepath.Base(cmp.Or(c.executable, "ginbench")), in.build.Version), nil
	case c.operands == "" && flags.NArg() > 0:
		return a, "", usagef("unexpected argument %q", flags.Arg(0))
	}
	if err := in.refuseOverwriting(flags); err != nil {
		return a, "", err
	}
	return a, "", a.validate(flags)
}

// splitCommand finds the command: by the program's name, or as an argument, which may come after flags, as in
// "ginbench --np 2 bw".
func splitCommand(executable string, args []string) (command, []string, error) {
	program, err := nccltests.Find(executable)
	if err != nil {
		return defaultCommand, args, usage(err)
	} else if program != nil {
		c, err := findCommand(program.Command)
		c.program = program
		return c, args, err
	}
	_, flags := defaultCommand.start()
	flags.SetInterspersed(false)
	if flags.ParseAll(args, func(*pflag.Flag, string) error { return nil }) != nil || flags.NArg() == 0 {
		return defaultCommand, args, nil //nolint:nilerr // the real parse meets the same error
	}
	index := len(args) - flags.NArg()
	rest := slices.Delete(slices.Clone(args), index, index+1)
	if args[index] == "help" {
		return splitCommand(executable, append(rest, "--help"))
	}
	c, err := findCommand(args[index])
	return c, rest, err
}

// respell accepts mpirun's -np, which pflag would read as -n with the value p.
func respell(args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		if arg == "-np" || strings.HasPrefix(arg, "-np=") {
			args[i] = "-" + arg
		}
	}
	return args
}
