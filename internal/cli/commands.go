package cli

import (
	"cmp"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/bench/p2p"
	"github.com/ginbench/ginbench/internal/cli/nccltests"
)

// command describes one of ginbench's.
type command struct {
	name, summary string
	operands      string // for the usage line; without any, none are accepted
	examples      []string
	common        string // the names of the most used flags, which --help lists first; without any, it has no groups
	abbreviates   bool   // takes the start of a flag's name for the whole, as nccl-tests does
	// new defines the command's flags, and returns the action that holds their values.
	new func(command, *pflag.FlagSet) action

	program    *nccltests.Program // that it stands in for, when ginbench is called by that name
	executable string             // if the command is a program of its own
}

// action is a command at work. One that needs ranks embeds job, and any other embeds tool.
type action interface {
	// validate checks the parsed flags against each other.
	validate(*pflag.FlagSet) error
	// run returns the status to exit with, which counts only if there is no error.
	run(*invocation) (int, error)
	// refuse reports a usage error instead, and returns the status to exit with.
	refuse(*invocation, error) int
}

// commands is the table of them all, in the order of --help.
func commands() []command {
	return slices.Concat([]command{
		pointToPointCommand(p2p.PingPong, "Latency between two ranks, as half of a round trip.",
			"--gin_op put -b 8 -e 64K", "--gin_strong_signal --histogram"),
		pointToPointCommand(p2p.Ping, "Time from posting one operation until it completes at the sender.", "--gin_op get -e 4K"),
		pointToPointCommand(p2p.Bandwidth, "Bandwidth and message rate, timed until the receiver has the last byte.",
			"-b 1M -e 1M --gin_bd", "-b 8 -e 8 -t 32 --gin_ag --engine queue"),
	}, collectiveCommands(), []command{moeCommand}, added, []command{
		regCommand,
		pairsCommand,
		checkCommand,
		doctorCommand,
		acceptCommand,
		infoCommand,
		showCommand,
		importCommand,
		compareCommand,
		historyCommand,
		reportCommand,
		completionCommand(),
	})
}

func examplesOf(name string, flags []string) (examples []string) {
	for _, f := range flags {
		examples = append(examples, "ginbench "+name+" "+f)
	}
	return examples
}

func commandNames() (names []string) {
	for _, c := range commands() {
		names = append(names, c.name)
	}
	return names
}

// findCommand gives the default command with its error.
func findCommand(name string) (command, error) {
	for _, c := range commands() {
		if c.name == name {
			return c, nil
		}
	}
	return defaultCommand, usagef("unknown command %q%s", name, cmp.Or(suggestion(name, "", commandNames()), "; ginbench --help lists them"))
}

func (c command) start() (action, *pflag.FlagSet) {
	flags := pflag.NewFlagSet(c.title(), pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.SortFlags = false
	a := c.new(c, flags)
	flags.BoolP("help", "h", false, "print this help")
	if c.abbreviates || c.program != nil {
		nccltests.AcceptAbbreviations(flags)
	}
	return a, flags
}

func (c command) title() string {
	if c.program != nil {
		return c.program.Name
	}
	if c.executable != "" {
		return filepath.Base(c.executable)
	}
	return strings.TrimSpace("ginbench " + c.name)
}
