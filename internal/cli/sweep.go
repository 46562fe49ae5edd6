package cli

import (
	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/bench"
)

const maxSizes, maxIterations = 10000, 1e15

// sweep is the sizes that the flags ask for.
type sweep struct {
	least, most, step int
	factor            float64
	lenient           bool // takes both a step and a factor, as the programs of nccl-tests do
	collective        bool // which rounds sizes down in any case, and can be checked without being timed
}

func newSweep(least int) sweep { return sweep{least: least, most: 4 << 20, factor: 2} }

var sizeFlags = []string{"minbytes", "maxbytes", "stepfactor", "stepbytes"}

// addFlags also defines those that say how each size is measured.
func (s *sweep) addFlags(flags *pflag.FlagSet, plan *bench.Plan) {
	factor := decimal{&s.factor, "X", "a factor above 1", func(x float64) bool { return x > 1 }}
	if s.factor == 0 { // the programs of nccl-tests step by -i unless this is above 1
		factor.valid = func(x float64) bool { return x >= 1 || x == 0 }
	}
	size := func(target *int) pflag.Value {
		if s.collective || s.lenient {
			return roughSize{byteSize{target}}
		}
		return byteSize{target}
	}
	flags.VarP(size(&s.least), "minbytes", "b", "smallest size, in bytes or with K, M or G")
	flags.VarP(size(&s.most), "maxbytes", "e", "largest size")
	flags.VarP(factor, "stepfactor", "f", "multiply the size by this at each step")
	flags.VarP(size(&s.step), "stepbytes", "i", "add this to the size at each step, instead of multiplying")
	s.addTimingFlags(flags, plan)
}

func (s *sweep) addTimingFlags(flags *pflag.FlagSet, plan *bench.Plan) {
	ifAutomatic := func(iterations int64, usual string) string {
		if iterations != bench.Automatic {
			return ""
		}
		return " (default: " + usual + ")"
	}
	fewest, iterations := int64(1), "timed iterations for each size"
	if s.collective {
		fewest, iterations = 0, "timed iterations for each size; 0 checks the results without timing"
	}
	flags.VarP(count[int64]{&plan.Iterations, fewest, maxIterations}, "iters", "n", iterations+ifAutomatic(plan.Iterations, "until the mean is steady"))
	flags.VarP(count[int64]{&plan.Warmup, 0, maxIterations}, "warmup_iters", "w", "minimum number of untimed iterations before the timed ones"+ifAutomatic(plan.Warmup, "as many as take 10 ms"))
	flags.Var(duration{&plan.Duration}, "duration", "repeat the benchmark for this long, such as 90s or 8h")
	flags.BoolVar(&plan.Histogram, "histogram", false, "add a histogram of each row's times")
}

func (s *sweep) misplaced(name string) string {
	if name == "stepfactor" && s.step > 0 && !s.lenient {
		return "and -i/--stepbytes exclude each other: give either, not both"
	}
	return ""
}

// sizes first lets a default give way to the end of the range that was named.
func (s *sweep) sizes(flags *pflag.FlagSet) (sizes []int, err error) {
	if !flags.Changed("minbytes") {
		s.least = min(s.least, s.most)
	} else if !flags.Changed("maxbytes") {
		s.most = max(s.least, s.most)
	}
	if s.least > s.most {
		return nil, usagef("-b/--minbytes (%d) is above -e/--maxbytes (%d)", s.least, s.most)
	}
	for size := s.least; size <= s.most; {
		sizes = append(sizes, size)
		if len(sizes) > maxSizes {
			return nil, usagef("the sweep has more than %d sizes; raise -i/--stepbytes or -f/--stepfactor", maxSizes)
		}
		if s.step > 0 {
			size += s.step
		} else { // at least one more, or 0 and small sizes would repeat for ever
			size = max(size+1, int(min(float64(size)*s.factor, largestSize+1)))
		}
	}
	return sizes, nil
}
