package cli

import (
	"strings"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/bench/p2p"
	"github.com/ginbench/ginbench/transport"
)

// addLoadFlag leaves the programs of nccl-tests out, whose layout has one line for each size.
func (b *benchmark) addLoadFlag(flags *pflag.FlagSet) {
	if b.command.program == nil {
		addChoice(flags, &b.Plan.Load, "load", "time a few ranks alone, and then while the others send incast or alltoall traffic; needs 4 or more ranks", p2p.Incast, p2p.AllToAll)
	}
}

// congestionRule is the rule for --load and --pattern.
func (b *benchmark) congestionRule(name string) string {
	switch {
	case name != "load" && name != "pattern":
	case b.Transport.OnlyLibrary || b.NeedsGPU(b.Transport):
		return "runs only on CPUs, with the transports " + strings.Join(transport.Names(), ", ")
	case b.Format.OneLineASize:
		return "gives figures that --format nccl cannot show"
	}
	return ""
}
