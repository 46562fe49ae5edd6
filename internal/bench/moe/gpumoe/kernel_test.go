package gpumoe

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/bench/moe"
	"github.com/ginbench/ginbench/internal/gpu"
	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/internal/testing/standin"
)

func TestLayoutsAgree(t *testing.T) {
	numbers := map[string]uint64{"STRONG": flagStrong, "SKIP_CREDIT": flagSkipCredit, "AGGREGATE": flagAggregate,
		"moe::RUN": runIterations, "moe::RESET": resetSignals, "moe::CHECK": checkSignals,
		"moe::DISPATCH": uint64(moe.Dispatch), "moe::COMBINE": uint64(moe.Combine), "moe::BOTH": uint64(moe.Both),
		"moe::INPUT_SHIFTS": moe.InputShifts, "moe::SCALE_BLOCK": moe.ScaleBlock, "moe::SIGNAL_BYTES": moe.SignalBytes,
		"sizeof(moe::Move)": moveBytes, "sizeof(moe::Arrival)": arrivalBytes, "sizeof(moe::Tally)": tallyBytes, "GPU": gpu.MoEKernel.Sharing}
	standin.CompareLayouts(t, "moe.h", map[string]reflect.Type{
		"moe::Launch": reflect.TypeFor[launch](), "moe::Peer": reflect.TypeFor[peer](), "moe::Report": reflect.TypeFor[report]()}, numbers)
}

// onCPU is an engine that runs all ranks in testdata/moe_ranks.cc, with the usual checks around them.
type onCPU struct {
	moe.Engine
	command                 []string
	blocks, depth, hostSize int // ranks of a host are mapped
	lacksAtomics, onRails   bool

	layout moe.Layout
	launch launch
	memory []byte
}

func (c *onCPU) Bind(_ kernel.Lane, t moe.Task) (moe.Call, error) {
	l := launchOf(t, c.hostSize*int(gpu.Bit(c.onRails)))
	l.WindowPitch, l.TimeoutNs, l.Blocks, l.Depth = l.End, (20 * time.Second).Nanoseconds(), c.blocks, c.depth
	l.MapsPeers, l.HasAtomics = gpu.Bit(c.hostSize > 1), gpu.Bit(!c.lacksAtomics)
	c.layout, c.launch, c.memory = t.Layout, l, bytes.Repeat([]byte{0xa5}, t.Ranks*l.End)
	return c, nil
}

func (c *onCPU) HeldRanks() (all []int) {
	for rank := range c.layout.Ranks {
		all = append(all, rank)
	}
	return all
}

func (c *onCPU) Write(rank, offset int, data []byte) error {
	copy(c.memory[rank*c.launch.End+offset:], data)
	return nil
}

func (c *onCPU) Read(rank, offset int, into []byte) error {
	copy(into, c.memory[rank*c.launch.End+offset:])
	return nil
}

func (c *onCPU) ReturnedAt(_, slot int) int { return c.layout.ReturnedAt(slot) }
func (*onCPU) CheckSignals() error          { return nil } // the program has

func (c *onCPU) Reset() error {
	for rank := range c.layout.Ranks {
		windows := make([]gpu.Address, c.layout.Ranks)
		for other := range windows {
			windows[other] = gpu.Address(int(gpu.Bit(other/c.hostSize == rank/c.hostSize)) * (other + 1) * c.launch.End)
		}
		if err := c.launch.reset(c, rank, windows); err != nil {
			return err
		}
	}
	return nil
}

func (c *onCPU) Time(r kernel.Round, _ *kernel.Laps) error {
	c.launch.Iterations = r.Iterations
	var complaints strings.Builder
	command := exec.Command(c.command[0], c.command[1:]...)
	command.Env, command.Stderr = append(os.Environ(), "TSAN_OPTIONS=halt_on_error=1"), &complaints
	command.Stdin = bytes.NewReader(slices.Concat(gpu.Bytes([]launch{c.launch}), c.memory))
	output, err := command.Output()
	if err != nil {
		return fmt.Errorf("%w: %s", err, &complaints)
	}
	reports := make([]report, c.layout.Ranks*c.blocks)
	c.memory = output[copy(gpu.Bytes(reports), output):]
	return gpu.Failures(reports, func(block int) error { return explain(&reports[block].Outcome, time.Duration(c.launch.TimeoutNs)) })
}

// checkedRound has more iterations than the input has shifts.
func checkedRound(b moe.Benchmark) error {
	k, round := b.Kernel(kernel.Lane{}, b.Shape.Tokens), kernel.Round{Number: 1, Iterations: moe.InputShifts + 1}
	if err := k.Prepare(round); err != nil {
		return err
	}
	if err := k.Run(round, new(kernel.Laps)); err != nil {
		return err
	}
	return k.(kernel.Verifier).Verify(round)
}

// uneven has dropped picks, and ranks with few tokens or none.
func uneven(random *rand.Rand, s moe.Shape) (steps moe.Recorded) {
	seeded := moe.NewSeeded(random.Uint64(), float64(random.IntN(3)), s.Experts)
	for step := range 5 {
		steps = append(steps, map[int][]int32{})
		for rank := range s.Ranks {
			picks := seeded.Picks(s, step, rank)[:s.TopK*min(s.Tokens, random.IntN(2*s.Tokens))]
			for slot := range picks {
				if random.IntN(5) == 0 {
					picks[slot] = moe.Dropped
				}
			}
			steps[step][rank] = picks
		}
	}
	return steps
}

func sanitized(t *testing.T, flags ...string) string {
	needs.Time(t)
	standin.NeedThreadSanitizer(t)
	return standin.Build(t, "moe_ranks.cc", "moe_ranks", append(flags, "-fsanitize=thread", "-w")...)
}

func TestEveryVariantIsRightAndFreeOfRacesOnRandomShapes(t *testing.T) {
	program := sanitized(t)
	for seed := range 40 { // each variant over GIN, over both, over mapped memory, and on two and three rails
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		s := moe.Shape{Ranks: 3 + random.IntN(2), Tokens: 1 + random.IntN(6), Hidden: 8 * (1 + random.IntN(40)), TopK: 1 + random.IntN(10)}
		onRails := seed >= 24
		if onRails {
			s.Ranks = 6
		}
		s.Experts = max(s.Ranks, s.TopK) + random.IntN(9)
		if random.IntN(2) == 0 {
			s.FP8, s.Hidden = true, moe.ScaleBlock*(1+random.IntN(3))
		}
		engine := &onCPU{command: []string{program}, blocks: 1 + random.IntN(3), depth: []int{2, 3, 5, 8, 1024}[random.IntN(5)],
			hostSize: []int{1, 2, s.Ranks, 2, 3}[seed/8], onRails: onRails, lacksAtomics: random.IntN(4) == 0}
		b := moe.Benchmark{Engine: engine, Shape: s, Routing: uneven(random, s), Phase: moe.Both,
			Variant: moe.Variant{Strong: seed&1 != 0, SkipCredit: seed&2 != 0, Aggregate: seed&4 != 0},
			Delay:   moe.Delay{Rank: random.IntN(s.Ranks), By: time.Duration(random.IntN(2)) * time.Millisecond}}
		if err := checkedRound(b); err != nil {
			t.Fatalf("seed %d, %+v, %+v: %v", seed, s, b.Variant, err)
		}
	}
}

// With one block a rank there is no grid barrier, so the signals are the only releases.
func TestAWeakenedSignalIsCaught(t *testing.T) {
	s := moe.Shape{Ranks: 3, Tokens: 4, Hidden: 16, TopK: 3, Experts: 6}
	relaxed := []string{sanitized(t, "-DRELEASE=__ATOMIC_RELAXED")}
	for name, c := range map[string]struct {
		command  []string
		hostSize int
		strong   bool
		wanted   string
	}{
		"the count in a window":       {relaxed, 3, true, "data race"},
		"the arrivals in a window":    {relaxed, 3, false, "data race"},
		"the count on GIN":            {[]string{sanitized(t), "weakened"}, 1, true, "data race|wrong data"},
		"the weak variant needs none": {[]string{sanitized(t), "weakened"}, 1, false, "^<nil>$"},
	} {
		err := checkedRound(moe.Benchmark{Engine: &onCPU{command: c.command, blocks: 1, depth: 1024, hostSize: c.hostSize},
			Shape: s, Routing: moe.NewSeeded(0, 0, s.Experts), Variant: moe.Variant{Strong: c.strong}})
		if !regexp.MustCompile(c.wanted).MatchString(fmt.Sprint(err)) {
			t.Errorf("%s: want %s, got %v", name, c.wanted, err)
		}
	}
}
