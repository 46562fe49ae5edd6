package main

import (
	"github.com/ginbench/ginbench/internal/p2p"
	"github.com/ginbench/ginbench/internal/plan"
)

// ginPrograms are nccl-tests' GIN benchmarks, each as a command and the op that it starts from.
var ginPrograms = map[string]p2p.Spec{
	"ginSignalLatency_pingPong_perf": {Test: p2p.PingPong, Op: p2p.Signal},
	"ginPutLatency_pingPong_perf":    {Test: p2p.PingPong, Op: p2p.Put},
	"ginSignalLatency_ping_perf":     {Test: p2p.Ping, Op: p2p.Signal},
	"ginPutLatency_ping_perf":        {Test: p2p.Ping, Op: p2p.Put},
	"ginGetLatency_ping_perf":        {Test: p2p.Ping, Op: p2p.Get},
	"ginSignalBW_perf":               {Test: p2p.Bandwidth, Op: p2p.Signal},
	"ginPutBW_perf":                  {Test: p2p.Bandwidth, Op: p2p.Put},
	"ginGetBW_perf":                  {Test: p2p.Bandwidth, Op: p2p.Get},
}

// findProgram returns the command that stands in for one of nccl-tests' programs.
func findProgram(name string) (command, bool) {
	for _, c := range commands {
		if c.kind != "" && c.kind != plan.Barrier && name == c.name+"_perf" || c.test != "" && c.test == ginPrograms[name].Test {
			c.program = name
			return c, true
		}
	}
	return command{}, false
}

// takeDefaultsOf makes the settings those of nccl-tests' program.
func (s *settings) takeDefaultsOf(c command) {
	s.format = "nccl"
	if c.kind == "" {
		s.spec.Op, s.plan.Iterations, s.plan.Warmup = ginPrograms[c.program].Op, 500, 50
		return
	}
	s.sweep = sweep{least: 32 << 20, most: 32 << 20, step: 1 << 20}
	s.plan.Iterations, s.plan.Warmup = 20, 1
}
