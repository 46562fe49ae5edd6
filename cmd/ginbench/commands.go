package main

import (
	"fmt"
	"strings"

	"github.com/ginbench/ginbench/internal/p2p"
)

type command struct {
	name     string
	summary  string
	test     p2p.Test
	examples []string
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
	{"pingpong", "Latency: half the round trip between two ranks.", p2p.PingPong, []string{
		"ginbench pingpong --gin_op put -b 8 -e 64K",
		"ginbench pingpong --gin_strong_signal --histogram",
	}},
	{"ping", "Time from posting one operation until it is locally complete.", p2p.Ping, []string{
		"ginbench ping --gin_op get -e 4K",
	}},
	{"bw", "Bandwidth and message rate, timed until the target has the last byte.", p2p.Bandwidth, []string{
		"ginbench bw -b 1M -e 1M --gin_bd",
		"ginbench bw -b 8 -e 8 -t 32 --gin_ag --engine queue",
	}},
	infoCommand,
}

var infoCommand = command{name: "info", summary: "Transports, GPUs and launchers on this host, and how to get those that are missing.",
	examples: []string{"ginbench info"}}

func findCommand(name string) (command, error) {
	var names []string
	for _, c := range commands {
		if c.name == name {
			return c, nil
		}
		names = append(names, c.name)
	}
	return command{}, usagef("unknown command %q; the commands are %s", name, strings.Join(names, ", "))
}

func (c command) title() string { return strings.TrimSpace("ginbench " + c.name) }

func (c command) help(flagUsages string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s\n\nUsage: %s [flags]\n", c.summary, c.title())
	if c.name == "" {
		text.WriteString("       ginbench COMMAND [flags]\n\nCommands (each has its own --help):\n")
		for _, other := range commands {
			fmt.Fprintf(&text, "  %-9s %s\n", other.name, other.summary)
		}
	}
	fmt.Fprintf(&text, "\nExamples:\n  %s\n\nFlags:\n%s", strings.Join(c.examples, "\n  "), flagUsages)
	return text.String()
}
