package mpi

import (
	"fmt"
	"math"
	"os"

	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/results"
)

// PingPong returns the benchmark of MPI_Send and MPI_Recv between two ranks, for sizes up to largest.
func (s *Session) PingPong(largest int) (kernel.Benchmark, error) {
	if largest > math.MaxInt32 {
		return nil, fmt.Errorf("MPI's counts are limited to %d, so it cannot send %d bytes at once; lower -e", math.MaxInt32, largest)
	}
	return pingPong{s}, s.reserve(2 * bufferBytes(largest))
}

// bufferBytes is whole pages, with room after the payload to show a write that strays.
func bufferBytes(size int) int {
	page := os.Getpagesize()
	return (size + plan.GuardBytes + page - 1) / page * page
}

type pingPong struct{ session *Session }

func (pingPong) Needs(int) kernel.Needs { return kernel.Needs{} }

func (p pingPong) Describe(_ kernel.Lane, size int) kernel.Description {
	d := kernel.Description{Legs: 2, Sampling: kernel.Exchanges, Row: results.Row{Test: "pingpong", Op: "send_recv",
		Metric: results.HalfRoundTrip, Bytes: int64(size), Options: results.Options{LocalMemory: "host", RemoteMemory: "host"}}}
	p.session.describe(&d)
	return d
}

func (p pingPong) Kernel(lane kernel.Lane, size int) kernel.Kernel {
	memory, bytes := p.session.memory, bufferBytes(size)
	return &exchange{p.session, lane.Rank, size, memory[:bytes], memory[bytes:][:bytes]}
}

type exchange struct {
	session             *Session
	rank, size          int
	source, destination []byte
}

func (e *exchange) incoming(r kernel.Round) kernel.Pattern {
	return kernel.NewPattern(1-e.rank, 0, r.Number)
}

func (e *exchange) Prepare(r kernel.Round) error {
	kernel.NewPattern(e.rank, 0, r.Number).Fill(e.source)
	e.incoming(r).Poison().Fill(e.destination)
	return nil
}

func (e *exchange) Run(r kernel.Round, laps *kernel.Laps) error {
	round, marks := e.session.prepare(r)
	if e.rank == 0 {
		laps.Tracks = append(laps.Tracks, marks)
	}
	return e.session.call("MPI's ping-pong", func() int32 { return e.session.pingPong(e.source, e.destination, int32(e.size), round, marks) })
}

func (e *exchange) Verify(r kernel.Round) error {
	var mismatch kernel.Mismatch
	mismatch.Check(e.incoming(r), e.destination, 0, e.size)
	mismatch.Check(e.incoming(r).Poison(), e.destination, e.size, len(e.destination))
	return mismatch.Err()
}
