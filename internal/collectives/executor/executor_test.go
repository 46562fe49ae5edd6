package executor_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/collectives/executor"
	"github.com/ginbench/ginbench/internal/collectives/oracle"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
)

const depth = 8

func onFake(ranks int, mapped bool, windowBytes int, body func(*transporttest.Rank, *gin.Window) error) error {
	fake := &transporttest.Fake{Seed: uint64(ranks), Mapped: mapped}
	subject := transporttest.Subject{Open: fake.Open, Ranks: ranks, Seed: uint64(ranks), Timeout: 30 * time.Second}
	return subject.Run(gin.Config{QueueDepth: depth}, func(r *transporttest.Rank) error {
		window, err := r.Comm.Allocate(windowBytes)
		if err != nil {
			return err
		}
		return body(r, window)
	})
}

// backToBack makes calls with new data and no barrier between, while one rank dawdles.
func backToBack(r *transporttest.Rank, window *gin.Window, p *plan.Plan, calls, slow int) error {
	e, err := executor.Bind(p, r.Comm, r.Context, window, true)
	if err != nil {
		return err
	}
	e.Reset()
	err = r.Barrier()
	at := func(span plan.Span) []byte { return window.Bytes()[span.Offset:span.End()] }
	input, output := at(p.Input(p.Rank)), at(p.Output(p.Rank))
	expected := make([]byte, len(output))
	for call := 0; call < calls && err == nil; call++ {
		problem := collective.Problem(p.Layout, uint64(call))
		clear(output)
		problem.Input(p.Rank).Write(input, 0)
		if err = e.Run(); p.Rank == slow {
			time.Sleep(200 * time.Microsecond)
		}
		var findings oracle.Findings
		result := problem.Output(p.Rank)
		result.Write(expected, 0)
		result.Compare(output, expected, 0, &findings)
		err = cmp.Or(err, findings.Err("output"))
	}
	if err == nil {
		err = cmp.Or(r.Barrier(), e.CheckSignals(), r.Barrier())
	}
	if err != nil {
		return fmt.Errorf("%+v: %w", p.Spec, err)
	}
	return nil
}

func randomCalls(r *transporttest.Rank, window *gin.Window, mapped bool, oneIn int, arrayBytes func() int) error {
	random, ranks := r.Random, r.Comm.Size()
	for _, kind := range plan.Kinds {
		for _, algorithm := range kind.Algorithms() {
			spec := plan.Spec{Kind: kind, Algorithm: algorithm, Ranks: ranks, Mapped: mapped, Root: random.IntN(ranks),
				Type: reduce.Type(random.IntN(len(reduce.TypeNames))), Op: reduce.Op(random.IntN(len(reduce.OpNames))),
				InPlace: random.IntN(2) == 0, Strong: random.IntN(2) == 0, FlushEvery: random.IntN(2) * depth / 2}
			spec.Count = arrayBytes() / spec.Type.Size()
			if kind.Blocked() {
				spec.Count = (spec.Count + ranks - 1) / ranks
			} else if kind == plan.Barrier {
				spec.Count = 0
			}
			layout, slow := spec.Lay(random.IntN(4)*spec.Type.Size()), random.IntN(ranks)
			if random.IntN(oneIn) == 0 {
				p := layout.Plan(r.Comm.Rank())
				if err := backToBack(r, window, p, len(p.Calls)+1, slow); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func TestRandomCollectivesFrom1To17Ranks(t *testing.T) {
	for ranks := 1; ranks <= 17 && (ranks <= 3 || !testing.Short()); ranks++ {
		for _, mapped := range []bool{false, true} {
			err := onFake(ranks, mapped, 4<<20, func(r *transporttest.Rank, window *gin.Window) error {
				return randomCalls(r, window, mapped, 1+ranks/6, func() int { return r.Random.IntN(12000) >> (r.Random.IntN(5) * 4) })
			})
			if err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestArraysLongerThanTheScratch(t *testing.T) {
	needs.Time(t)
	for _, mapped := range []bool{false, true} {
		err := onFake(3, mapped, 12<<20, func(r *transporttest.Rank, window *gin.Window) error {
			return randomCalls(r, window, mapped, 1, func() int { return 2200<<10 + r.Random.IntN(1000) })
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestEveryTypeAndOp(t *testing.T) {
	err := onFake(5, true, 1<<20, func(r *transporttest.Rank, window *gin.Window) error {
		for datatype := range reduce.TypeNames {
			for op := range reduce.OpNames {
				spec := plan.Spec{Kind: plan.AllReduce, Ranks: 5, Mapped: true, Type: reduce.Type(datatype), Op: reduce.Op(op), Count: 1301}
				if err := backToBack(r, window, spec.Lay(0).Plan(r.Comm.Rank()), 1, -1); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}

func TestADroppedWaitAndAWeakenedSignalGiveWrongData(t *testing.T) {
	for name, damage := range map[string]func(*plan.Step){
		"dropped wait": func(s *plan.Step) {
			if s.Action == plan.Wait {
				s.Count, s.Stride = 0, 0
			}
		},
		"weakened signal": func(s *plan.Step) { s.Strong = false },
	} {
		err := onFake(3, false, 1<<20, func(r *transporttest.Rank, window *gin.Window) error {
			p := plan.Spec{Kind: plan.AllReduce, Algorithm: plan.Ring, Ranks: 3, Type: reduce.Float, Count: 100, Strong: true}.Lay(0).Plan(r.Comm.Rank())
			for _, steps := range p.Calls {
				for i := range steps {
					damage(&steps[i])
				}
			}
			return backToBack(r, window, p, 200, -1)
		})
		if err == nil || !strings.Contains(err.Error(), "wrong data in the output") {
			t.Errorf("a %s gave %v", name, err)
		}
	}
}
