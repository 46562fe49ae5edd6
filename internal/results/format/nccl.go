package format

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/ginbench/ginbench/results"
)

// Average says whose time the layout of nccl-tests prints. The numbers are those of its -a.
type Average int

// The choices.
const (
	RankZero Average = iota
	MeanOfRanks
	FastestRank
	SlowestRank
)

// NCCLSettings is what the layout of nccl-tests shows besides the rows.
type NCCLSettings struct {
	Program                  string
	Least, Most, Step        int
	Factor                   float64
	Warmup, Iterations       int64 // below 0 if they are chosen automatically
	Calls, Checks, Unalign   int
	Threads, GPUs            int     // of a process; 0 means 1
	LeastBusGBs              float64 // NCCL_TESTS_MIN_BW, or 0
	Average                  Average
	PerIteration, Timestamps bool
	// Like has the algorithm, engine, variant and options that were asked for.
	Like results.Row
}

// NCCLTable writes collectives as nccl-tests does, for the programs that read its text. They want one
// table, 13 fields in a row, no exponent, and the word "bandwidth" nowhere before the footer.
type NCCLTable struct {
	*NCCLSettings
	w io.Writer

	mu       sync.Mutex // a failed job ends the table while rows may still be coming
	begun    bool
	busSum   float64
	busCount int
}

// NewNCCLTable returns a table that takes the rows of a size in pairs: out of place, and in place.
func NewNCCLTable(w io.Writer, settings *NCCLSettings) *NCCLTable {
	return &NCCLTable{NCCLSettings: settings, w: w}
}

// harmless keeps a name from outside from looking like the footer.
func harmless(name string) string {
	return strings.ReplaceAll(Printable(name), "bandwidth", "band-width")
}

// NCCLComment makes text harmless to the programs that read the layout.
func NCCLComment(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = "# " + harmless(line)
	}
	return strings.Join(lines, "\n")
}

// Begin writes everything above the rows.
func (t *NCCLTable) Begin(record *results.Record, transport string) error {
	var text strings.Builder
	step := fmt.Sprintf("%d(bytes)", t.Step)
	if t.Step == 0 {
		step = strconv.FormatFloat(t.Factor, 'f', -1, 64) + "(factor)"
	}
	fmt.Fprintf(&text, "# ginbench %s, launcher %s, transport %s%s, timing %s\n# Collective test starting: %s\n",
		harmless(record.Build.Version), record.Launcher, transport, t.variant(transport), t.subject(record, transport), t.Program)
	fmt.Fprintf(&text, "# nThread %d nGpus %d minBytes %d maxBytes %d step: %s warmup iters: %d iters: %d agg iters: %d validation: %d graph: %d unalign: %d\n",
		max(t.Threads, 1), max(t.GPUs, 1), t.Least, t.Most, step, max(t.Warmup, 0), max(t.Iterations, 0), t.Calls, t.Checks,
		t.Like.Options.GraphLaunches, t.Unalign)
	if t.Warmup < 0 || t.Iterations < 0 { // readers want numbers there
		text.WriteString("# A count of 0 above was left open, and is chosen at each size\n")
	}
	text.WriteString("#\n# Using devices\n")
	for _, rank := range record.Ranks {
		var device string
		if len(rank.CPUs) > 0 {
			device = fmt.Sprintf("cpu %2d %s", rank.CPUs[0], harmless(rank.CPUModel))
		}
		if gpu := rank.GPU; gpu != nil {
			bus, _, _ := strings.Cut(gpu.PCI, ".")
			device = fmt.Sprintf("device %2d [%s] %s", gpu.Ordinal, strings.ToLower(bus), harmless(gpu.Name))
		}
		fmt.Fprintf(&text, "#  Rank %2d Group %2s Pid %6d on %10s %s\n", rank.Rank, cmp.Or(integer(rank.Group), "0"), rank.PID, harmless(rank.Host), device)
	}
	titles, units := []string{"time", "algbw", "busbw", "#wrong"}, []string{"(us)", "(GB/s)", "(GB/s)", ""}
	places := fmt.Sprintf("#%74s%31s%10s", "out-of-place", "in-place", "")
	if t.PerIteration {
		titles, units = append(titles, "i_min", "i_max", "i_p99", "i_cv%"), append(units, "(us)", "(us)", "(us)", "(%)")
		places = fmt.Sprintf("#%95s%58s", "out-of-place (+ per-iteration)", "in-place (+ per-iteration)")
	}
	fmt.Fprintf(&text, "#\n%s\n#%s\n#%s\n", places,
		t.line([]string{"size", "count", "type", "redop", "root"}, titles, titles, "timestamp")[1:],
		t.line([]string{"(B)", "(elements)", "", "", ""}, units, units, "%Y-%m-%d %H:%M:%S")[1:])
	t.mu.Lock()
	t.begun = true
	t.mu.Unlock()
	_, err := io.WriteString(t.w, text.String())
	return err
}

// variant names what is unusual and has no place in the layout, so that a reader does not pool unlike runs.
func (t *NCCLTable) variant(transport string) string {
	var words []string
	row, o := t.Like, t.Like.Options
	for word, applies := range map[string]bool{
		row.Algorithm:                           row.Algorithm != "" && !o.AutoAlgorithm,
		row.Engine + "_engine":                  row.Engine == "proxy" || row.Engine == "queue" && transport == "shm",
		"strong":                                row.Variant.Signal == "strong",
		"credits_skipped":                       row.Variant.Credit == "skip",
		strings.ReplaceAll(o.Traffic, " ", "_"): o.Traffic != "",
		o.Registration + "_registration":        o.Registration != "",
		"touched":                               o.Touch,
		fmt.Sprint("blocking_", o.Blocking):     o.Blocking != 0,
		fmt.Sprint("average_", int(t.Average)):  t.Average != MeanOfRanks,
	} {
		if applies {
			words = append(words, harmless(word))
		}
	}
	if slices.Sort(words); words == nil {
		return ""
	}
	return ", variant " + strings.Join(words, "+")
}

// subject says whose collectives are timed, and where.
func (t *NCCLTable) subject(record *results.Record, transport string) string {
	switch {
	case transport == "mpi":
		return "MPI's collectives in host memory, not NCCL"
	case t.Like.Algorithm == "library":
		return strings.TrimSpace("the collectives of NCCL " + harmless(record.Build.Libraries["nccl"]))
	case transport == "nccl" || transport == "cuda":
		return "ginbench's collectives on GPUs, not NCCL's"
	}
	return "ginbench's collectives in host memory, not NCCL"
}

func (t *NCCLTable) line(subject, outOfPlace, inPlace []string, when string) string {
	text := fmt.Sprintf("%12s  %12s  %8s  %6s  %6s", subject[0], subject[1], subject[2], subject[3], subject[4])
	for _, cells := range [][]string{outOfPlace, inPlace} {
		for i, cell := range cells {
			text += fmt.Sprintf("  %*s", []int{7, 6, 6, 6, 7, 7, 7, 7}[i], cell)
		}
	}
	if t.Timestamps {
		text += fmt.Sprintf("  %19s", when)
	}
	return text
}

// Add writes the line of one size.
func (t *NCCLTable) Add(rows []results.Row) error {
	rows = mergeGroups(rows)
	first, root := rows[0], -1
	if first.Root != nil {
		root = *first.Root
	}
	if first.Test == "sendrecv" {
		first.Op = "sum" // which is what nccl-tests has there
	}
	subject := []string{strconv.FormatInt(first.Bytes, 10), cmp.Or(integer(first.Count), "0"), cmp.Or(first.Type, "none"),
		cmp.Or(first.Op, "none"), strconv.Itoa(root)}
	_, err := fmt.Fprintln(t.w, t.line(subject, t.cells(first), t.cells(rows[1]), timestamp(rows[1])))
	return err
}

func (t *NCCLTable) cells(row results.Row) []string {
	times := row.TimeUS
	us, algorithm, bus := t.figures(row)
	t.mu.Lock()
	t.busSum, t.busCount = t.busSum+bus, t.busCount+1
	t.mu.Unlock()
	cells := []string{fitted(us, 7), fitted(algorithm, 6), fitted(bus, 6), cmp.Or(integer(row.Wrong), "N/A")}
	if t.PerIteration && !isTimed(row) {
		return append(cells, "0.00", "0.00", "0.00", "0.00")
	} else if t.PerIteration {
		// With too few samples for a percentile, the maximum is its bound, and mostly its nearest rank too.
		deviation := *cmp.Or(times.StdDev, new(float64))
		cells = append(cells, fitted(*times.Min, 7), fitted(*times.Max, 7), fitted(*cmp.Or(times.P99, times.Max), 7), fitted(100*deviation / *times.Mean, 7))
	}
	return cells
}

// figures has the bandwidths in GB/s. All are 0 for a row that was only checked.
func (s *NCCLSettings) figures(row results.Row) (us, algorithm, bus float64) {
	if !isTimed(row) {
		return 0, 0, 0
	}
	scale := 1e-9
	if us = s.timeOf(row); us > 0 {
		scale *= *row.TimeUS.Mean / us
	}
	return us, *row.BytesPerS * scale, *row.BusBytesPerS * scale
}

// CheckBandwidth fails if the footer's figure for these rows is too low, with the margin that nccl-tests allows.
func (s *NCCLSettings) CheckBandwidth(rows []results.Row) error {
	rows = mergeGroups(rows)
	var average float64
	for _, row := range rows {
		_, _, bus := s.figures(row)
		average += bus / float64(len(rows))
	}
	if average < 0.9*s.LeastBusGBs {
		return fmt.Errorf("the mean busbw, %s GB/s, is below 90%% of NCCL_TESTS_MIN_BW=%g", Figure(&average, 1), s.LeastBusGBs)
	}
	return nil
}

// timeOf reduces over the threads of nccl-tests, each of which waits for all of its -g GPUs.
func (s *NCCLSettings) timeOf(row results.Row) (us float64) {
	var threads []float64
	for ranks := range slices.Chunk(row.RankMeanUS, max(s.GPUs, 1)) {
		threads = append(threads, slices.Max(ranks))
	}
	switch {
	case len(threads) == 0 || s.Average == SlowestRank:
		return *row.TimeUS.Mean
	case s.Average == RankZero:
		return threads[0]
	case s.Average == FastestRank:
		return slices.Min(threads)
	}
	for _, own := range threads {
		us += own / float64(len(threads))
	}
	return us
}

// fitted has two decimals if they fit, as in nccl-tests, but grows wider rather than take an exponent.
func fitted(value float64, width int) (text string) {
	for decimals := 2; decimals >= 0 && (text == "" || len(text) > width); decimals-- {
		text = strconv.FormatFloat(value, 'f', decimals, 64)
	}
	return text
}

// End writes the footer. A run that has failed gets none, or a script could take it for a good one.
func (t *NCCLTable) End(record *results.Record) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	var text string
	switch {
	case !t.begun:
	case record.Status == results.OK || record.Failure.Is(results.FailureTooSlow):
		var verdict string
		if record.Status != results.OK {
			verdict = "FAILED"
		} else if t.LeastBusGBs > 0 {
			verdict = "OK"
		}
		average := t.busSum / float64(max(t.busCount, 1))
		text = fmt.Sprintf("# Out of bounds values : 0 OK\n# Avg bus bandwidth    : %s %s\n#\n# Collective test concluded: %s\n#\n\n", Figure(&average, 1), verdict, t.Program)
	case record.Failure.Is(results.FailureWrongData):
		text = "# Out of bounds values : 1 FAILED\n"
		fallthrough
	default:
		text += fmt.Sprintf("# Test failure: %s\n", harmless(record.Error))
	}
	_, err := io.WriteString(t.w, text)
	return err
}
