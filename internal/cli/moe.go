package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/bench/moe"
	"github.com/ginbench/ginbench/internal/collectives/reduce"
	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/run"
)

var moeCommand = command{name: "moe", summary: "Time to dispatch and combine the tokens of a mixture-of-experts layer.", new: newMoE,
	common:   "tokens hidden topk experts datatype" + commonJobFlags,
	examples: examplesOf("moe", []string{"--np 8 --tokens 1:128 -d f8e4m3", "--skew 1 --slow_rank 1", "--engine queue --variants all", "--routing picks.csv"})}

type moeAction struct {
	benchmark
	shape    moe.Shape
	tokens   tokenCounts
	datatype string
	skew     float64
	seed     int64
	file     string
	slowRank int
	slowUS   float64
	held     bool
}

func newMoE(c command, flags *pflag.FlagSet) action {
	m := &moeAction{benchmark: newBenchmark(c, 0), shape: moe.Shape{Hidden: 7168, TopK: 8, Experts: 256}, tokens: tokenCounts{128},
		datatype: reduce.TypeNames[reduce.BFloat16], slowUS: 1000}
	flags.Var(&m.tokens, "tokens", "tokens on each rank: a number, a list such as 16,128, or a range that doubles, such as 1:128")
	flags.Var(count[int]{&m.shape.Hidden, 8, moe.MaxHidden}, "hidden", "hidden size, which is the number of elements in a token")
	flags.Var(count[int]{&m.shape.TopK, 1, moe.MaxTopK}, "topk", "experts that each token picks")
	flags.Var(count[int]{&m.shape.Experts, 1, moe.MaxExperts}, "experts", "total number of experts, spread over the ranks")
	addShortChoice(flags, &m.datatype, "datatype", "d", "type of the elements that dispatch sends", m.datatype, reduce.TypeNames[reduce.F8E4M3])
	flags.Var(decimal{&m.skew, "X", "a number from 0 to 4", func(x float64) bool { return x >= 0 && x <= 4 }}, "skew",
		"favour the first experts, so that the nth is picked in proportion to 1/n^X")
	flags.Var(count[int64]{&m.seed, 0, 1<<63 - 1}, "seed", "seed for the random choice of experts")
	flags.StringVar(&m.file, "routing", "", "take the choice of experts from `FILE`, which has a line for each token with its step, rank and experts")
	flags.Var(count[int]{&m.slowRank, 0, 1 << 20}, "slow_rank", "delay rank N before every dispatch")
	flags.Var(decimal{&m.slowUS, "X", "microseconds from 1 to 1000000", func(x float64) bool { return x >= 1 && x <= 1e6 }}, "slow_us", "the delay of --slow_rank, in microseconds")
	m.sweep.addFlags(flags, &m.Plan)
	m.addVariantFlags(flags)
	flags.BoolVar(&m.held, "gin_ag", true, "ring the doorbell once for all the puts to a rank; =false rings it for each put")
	strong := flags.Lookup("gin_strong_signal")
	m.Variant.Strong, strong.DefValue, strong.Usage = true, "true", "send one strong signal after the puts to a rank; =false puts a weak signal on each"
	flags.Lookup("variants").Usage = "compare `all` combinations of --gin_strong_signal, --gin_skip_credit_check and --gin_ag"
	m.addEngineFlags(flags)
	m.addFlags(flags, format.MoE, anyTransport)
	hideMisplaced(flags, m.foreign)
	return m
}

func (*moeAction) foreign(name string) string {
	if slices.Contains(sizeFlags, name) {
		return "does not apply to moe, whose sizes come from --tokens"
	}
	return ""
}

func (m *moeAction) validate(flags *pflag.FlagSet) error {
	misplaced := func(name string) string {
		switch {
		case name == "routing" && m.file == "":
			return "needs a file name"
		case m.file != "" && slices.Contains([]string{"tokens", "topk", "skew", "seed"}, name):
			return "does not apply with --routing, whose file gives the tokens and their picks"
		case name == "slow_us" && !flags.Changed("slow_rank"):
			return "needs --slow_rank"
		case name == "gin_ag" && m.Transport.OnlyLibrary:
			return "is an option of GIN, so it does not apply when MPI is timed"
		case (name == "engine" || name == "gin_rsm") && m.NeedsGPU(m.Transport):
			return "does not apply to moe on a GPU"
		case name == "gpu" && !m.Transport.OnGPU() && !m.Transport.IsAuto():
			return "runs moe only on --transport cuda or nccl"
		case name == "gin_tx_depth" && m.Plan.Config.QueueDepth < moe.MinDepth:
			return fmt.Sprintf("must be at least %d, for a put and its signal", moe.MinDepth)
		case name == "slow_rank" && m.seconds > 0 && m.slowUS/1e6 > m.seconds/2:
			return "would be late by over half of -T/--timeout; lower --slow_us, or raise -T"
		}
		return ""
	}
	if err := m.check(flags, m.foreign, m.ginRule(m.Transport.OnlyLibrary), misplaced); err != nil {
		return err
	}
	m.shape.FP8, m.Plan.Sizes = m.datatype == reduce.TypeNames[reduce.F8E4M3], m.tokens
	work := run.MoE{Benchmark: m.Benchmark, Template: moe.Benchmark{Shape: m.shape}, Doorbells: []bool{m.held}}
	if m.AllVariants && !flags.Changed("gin_ag") {
		work.Doorbells = []bool{false, true}
	}
	routing, err := m.route(&work)
	if err != nil {
		return err
	}
	words := slices.Concat([]string{fmt.Sprintf("hidden %d, top %d of %d", m.shape.Hidden, work.Template.Shape.TopK, m.shape.Experts)}, routing)
	if flags.Changed("slow_rank") {
		work.Template.Delay = moe.Delay{Rank: m.slowRank, By: time.Duration(m.slowUS * float64(time.Microsecond))}
		words = append(words, fmt.Sprintf("rank %d late by %s us", m.slowRank, strconv.FormatFloat(m.slowUS, 'f', -1, 64)))
	}
	work.Template.Traffic = strings.Join(words, ", ")
	m.Work = work
	if m.Ranks != 0 {
		return work.ValidateFor(m.Ranks)
	}
	return work.ValidateShape(1) // the ranks find out the rest
}

// route gives the work its routing, and returns the words that tell that from the usual one.
func (m *moeAction) route(work *run.MoE) (words []string, err error) {
	if m.file != "" {
		file, err := readRoutingFile(m.file, m.shape.Experts)
		if err != nil {
			return nil, usagef("--routing: %w", err)
		}
		work.Template.Routing, work.Template.Shape.TopK, work.Plan.Sizes = file.steps, file.topK, []int{file.tokens}
		work.File, work.FileRanks = m.file, file.ranks
		return []string{"routing " + file.digest()}, nil
	}
	work.Template.Routing = moe.NewSeeded(uint64(m.seed), m.skew, m.shape.Experts)
	if m.skew != 0 {
		words = append(words, fmt.Sprint("skew ", m.skew))
	}
	if m.seed != 0 {
		words = append(words, fmt.Sprint("seed ", m.seed))
	}
	return words, nil
}

// tokenCounts is the sweep of moe, in ascending order.
type tokenCounts []int

func (t *tokenCounts) Type() string   { return "N" }
func (t *tokenCounts) String() string { return strings.Trim(fmt.Sprint(*t), "&[]") }

func (t *tokenCounts) Set(text string) error {
	var all []int
	for part := range strings.SplitSeq(text, ",") {
		first, last, isRange := strings.Cut(strings.TrimSpace(part), ":")
		if !isRange {
			last = first
		}
		var least, most int
		if errors.Join(count[int]{&least, 1, moe.MaxTokens}.Set(first), count[int]{&most, 1, moe.MaxTokens}.Set(last)) != nil || least > most {
			return fmt.Errorf("want whole numbers from 1 to %d, as in 128, 16,128 or 1:128", moe.MaxTokens)
		}
		for ; least < most; least *= 2 {
			all = append(all, least)
		}
		all = append(all, most)
	}
	slices.Sort(all)
	*t = slices.Compact(all)
	return nil
}
