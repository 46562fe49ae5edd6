package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ginbench/ginbench/internal/p2p"
	"github.com/ginbench/ginbench/internal/plan"
)

type command struct {
	name     string
	summary  string
	examples []string
	test     p2p.Test    // between two ranks
	kind     plan.Kind   // or a collective
	newTool  func() tool // or neither
	operands string
	program  string // of nccl-tests, if ginbench was called by its name
}

// mainJob is what runs when no command is named.
var mainJob = command{
	summary: "Signal ping-pong latency in four variants: weak and strong signal, credits checked and skipped.",
	test:    p2p.PingPong,
	examples: []string{
		"ginbench                   two ranks on this host",
		"mpirun -np 2 ginbench      or srun -n2 ginbench",
		"ginbench --engine queue -J record.json",
	},
}

var commands = []command{
	betweenTwo(p2p.PingPong, "Latency: half the round trip between two ranks.",
		"--gin_op put -b 8 -e 64K", "--gin_strong_signal --histogram"),
	betweenTwo(p2p.Ping, "Time from posting one operation until it is locally complete.", "--gin_op get -e 4K"),
	betweenTwo(p2p.Bandwidth, "Bandwidth and message rate, timed until the target has the last byte.",
		"-b 1M -e 1M --gin_bd", "-b 8 -e 8 -t 32 --gin_ag --engine queue"),
	collective(plan.AllReduce, "Every rank gets the reduction of all inputs.",
		"-b 8 -e 128M -f 2 --format nccl", "-d bfloat16 -o avg --touch", "--np 4 -b 64K -e 64K --algo all"),
	collective(plan.AllGather, "Every rank gets every rank's block.", "--np 4 -e 1M"),
	collective(plan.ReduceScatter, "Each rank gets its own block of the reduction.", "--np 4 -o max -d int32"),
	collective(plan.Broadcast, "Every rank gets the root's array.", "--np 4 -r all -b 1M -e 1M"),
	collective(plan.Reduce, "The root gets the reduction of all inputs.", "--np 4 -r 3 --placement both"),
	collective(plan.AllToAll, "Every rank gives every rank a block.", "--np 4 --algo pairwise"),
	collective(plan.AllToAllV, "The same, with blocks that grow with the distance between the ranks.", "--np 4 -b 1K"),
	collective(plan.Gather, "The root gets every rank's block.", "--np 4 --algo tree"),
	collective(plan.Scatter, "Each rank gets its own block of the root's array.", "--np 4 -r 1"),
	collective(plan.SendRecv, "Each rank sends its array to the next, round a ring.", "--np 4 --transport tcp"),
	collective(plan.Hypercube, "An all_gather by recursive doubling.", "--np 4 -e 1M"),
	collective(plan.Barrier, "No rank leaves before all have come.", "--np 4 --variants all"),
	regCommand,
	pairsCommand,
	checkCommand,
	infoCommand,
	showCommand,
	importCommand,
	compareCommand,
	historyCommand,
	reportCommand,
	completionCommand,
}

func betweenTwo(test p2p.Test, summary string, flags ...string) command {
	return command{name: string(test), summary: summary, test: test, examples: examplesOf(string(test), flags)}
}

func collective(kind plan.Kind, summary string, flags ...string) command {
	return command{name: string(kind), summary: summary, kind: kind, examples: examplesOf(string(kind), flags)}
}

func examplesOf(name string, flags []string) (examples []string) {
	for _, f := range flags {
		examples = append(examples, "ginbench "+name+" "+f)
	}
	return examples
}

var infoCommand = command{name: "info", summary: "Transports, GPUs and launchers on this host, and how to get those that are missing.",
	examples: []string{"ginbench info"}}

func findCommand(name string) (command, error) {
	for _, c := range commands {
		if c.name == name {
			return c, nil
		}
	}
	return command{}, usagef("unknown command %q%s", name, cmp.Or(suggestion(name, "", commandNames()), "; ginbench --help lists them"))
}

func (c command) title() string { return cmp.Or(c.program, strings.TrimSpace("ginbench "+c.name)) }

func (c command) help(flagUsages string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s\n\nUsage: %s [flags]\n", c.summary, strings.TrimSpace(c.title()+" "+c.operands))
	if c.name == "" {
		text.WriteString("       ginbench COMMAND [flags]\n\nCommands (each has its own --help):\n")
		for _, other := range commands {
			fmt.Fprintf(&text, "  %-15s %s\n", other.name, other.summary)
		}
	}
	fmt.Fprintf(&text, "\nExamples:\n  %s\n\nFlags:\n%s", strings.Join(c.examples, "\n  "), flagUsages)
	return text.String()
}
