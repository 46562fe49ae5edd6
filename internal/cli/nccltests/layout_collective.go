package nccltests

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ginbench/ginbench/internal/bench/collective"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/results/text"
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

// Settings is what the layout of nccl-tests shows besides the rows.
type Settings struct {
	Program                  string
	MinBytes, MaxBytes, Step int
	Factor                   float64
	Warmup, Iterations       int64 // below 0 if they are chosen automatically
	Calls, Checks, Unalign   int
	Threads, GPUs            int     // of a process; 0 means 1
	MinBusGBs                float64 // NCCL_TESTS_MIN_BW, or 0
	Average                  Average
	PerIteration, Timestamps bool
	CPUTime, MemoryReport    bool
	// Asked has the algorithm, engine, variant and options that were asked for.
	Asked results.Row
	// PrefersNCCL says that NCCL's own collectives are timed if the transport turns out to be nccl.
	PrefersNCCL bool
}

// collectiveTable writes collectives as nccl-tests does, for the programs that read its text. They want one
// table, 13 fields in a row, no exponent, and the word "bandwidth" nowhere before the footer.
type collectiveTable struct {
	Settings
	w io.Writer

	mu       sync.Mutex // a failed job ends the table while rows may still be coming
	begun    bool
	busSum   float64
	busCount int
}

// Live returns a table that takes the rows of a size: out of place, in place, or both. A placement that was not
// measured has N/A in its columns.
func (s *Settings) Live(stdout, _ io.Writer, _ []int) format.Printer {
	return &collectiveTable{Settings: *s, w: stdout}
}

// harmless keeps a name from outside from looking like the footer.
func harmless(name string) string {
	return strings.ReplaceAll(text.Printable(name), "bandwidth", "band-width")
}

// asComment makes text harmless to the programs that read the layout.
func asComment(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = "# " + harmless(line)
	}
	return strings.Join(lines, "\n")
}

// Begin writes everything above the rows.
func (t *collectiveTable) Begin(record *results.Record, transport string) error {
	if t.PrefersNCCL && transport == "nccl" {
		t.Asked.Algorithm, t.Asked.Options.AutoAlgorithm = collective.Library, false
	}
	var text strings.Builder
	step := fmt.Sprintf("%d(bytes)", t.Step)
	if t.Step == 0 {
		step = strconv.FormatFloat(t.Factor, 'f', -1, 64) + "(factor)"
	}
	if isImported(record) {
		fmt.Fprintf(&text, "# %s\n", t.origin(record))
	} else {
		fmt.Fprintf(&text, "# ginbench %s, launcher %s, transport %s%s, timing %s\n",
			harmless(record.Build.Version), record.Launcher, transport, t.variant(transport), t.subject(record, transport))
	}
	fmt.Fprintf(&text, "# Collective test starting: %s\n", t.Program)
	fmt.Fprintf(&text, "# nThread %d nGpus %d minBytes %d maxBytes %d step: %s warmup iters: %d iters: %d agg iters: %d validation: %d graph: %d unalign: %d\n",
		max(t.Threads, 1), max(t.GPUs, 1), t.MinBytes, t.MaxBytes, step, max(t.Warmup, 0), max(t.Iterations, 0), t.Calls, t.Checks,
		t.Asked.Options.GraphLaunches, t.Unalign)
	if open := t.Warmup < 0 || t.Iterations < 0; open && isImported(record) { // readers want numbers there
		text.WriteString("# A count of 0 above is unknown\n")
	} else if open {
		text.WriteString("# A count of 0 above means that it is chosen at each size\n")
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
		fmt.Fprintf(&text, "#  Rank %2d Group %2d Pid %6d on %10s %s\n", rank.Rank, *cmp.Or(rank.Group, new(int)), rank.PID, harmless(rank.Host), device)
	}
	titles, units := []string{"time", "algbw", "busbw", "#wrong"}, []string{"(us)", "(GB/s)", "(GB/s)", ""}
	if t.CPUTime {
		titles[0] = "cputime"
	}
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
func (t *collectiveTable) variant(transport string) string {
	var words []string
	row, o := t.Asked, t.Asked.Options
	for word, applies := range map[string]bool{
		row.Algorithm:                                 row.Algorithm != "" && !o.AutoAlgorithm,
		row.Engine + "_engine":                        row.Engine == "proxy" || row.Engine == "queue" && transport == "shm",
		"strong":                                      row.Variant.Signal == "strong",
		"credits_skipped":                             row.Variant.Credit == "skip",
		strings.ReplaceAll(o.Traffic, " ", "_"):       o.Traffic != "",
		o.Registration + "_registration":              o.Registration != "",
		fmt.Sprint("cta_policy_", o.CTAPolicy):        o.CTAPolicy != 0,
		fmt.Sprint("device_", o.DeviceImplementation): o.DeviceImplementation != 0,
		fmt.Sprint("ctas_", o.MaxCTAs):                o.MaxCTAs != 0,
		"touched":                                     o.Touch,
		fmt.Sprint("blocking_", o.Blocking):           o.Blocking != 0,
		fmt.Sprint("average_", int(t.Average)):        t.Average != MeanOfRanks,
	} {
		if applies {
			words = append(words, harmless(word))
		}
	}
	slices.Sort(words)
	if words == nil {
		return ""
	}
	return ", variant " + strings.Join(words, "+")
}

// subject says whose collectives are timed, and where.
func (t *collectiveTable) subject(record *results.Record, transport string) string {
	number := t.Asked.Options.DeviceImplementation
	switch kernel, _ := FindDeviceKernel(plan.Kind(t.Asked.Test), number); {
	case kernel.means != "":
		return fmt.Sprintf("ginbench's own kernel for -D %d (%s), not that of nccl-tests", number, kernel.means)
	case transport == "mpi":
		return "MPI's collectives in host memory, not NCCL"
	case t.Asked.Algorithm == collective.Library:
		return strings.TrimSpace("the collectives of NCCL " + harmless(record.Build.Libraries["nccl"]))
	case transport == "nccl" || transport == "cuda":
		return "ginbench's collectives on GPUs, not NCCL's"
	}
	return "ginbench's collectives in host memory, not NCCL"
}

func (t *collectiveTable) line(subject, outOfPlace, inPlace []string, when string) string {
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
func (t *collectiveTable) Add(rows []results.Row) error {
	rows = mergeGroups(rows)
	first, root := rows[0], -1
	if first.Root != nil {
		root = *first.Root
	}
	if first.Test == "sendrecv" {
		first.Op = "sum" // which is what nccl-tests has there
	}
	subject := []string{strconv.FormatInt(first.Bytes, 10), fmt.Sprint(*cmp.Or(first.Count, new(int64))), cmp.Or(first.Type, "none"),
		cmp.Or(first.Op, "none"), strconv.Itoa(root)}
	var outOfPlace, inPlace []string
	for _, row := range rows {
		if row.InPlace {
			inPlace = t.cells(row)
		} else {
			outOfPlace = t.cells(row)
		}
	}
	if absent := slices.Repeat([]string{"N/A"}, len(outOfPlace)+len(inPlace)); inPlace == nil {
		inPlace = absent
	} else if outOfPlace == nil {
		outOfPlace = absent
	}
	_, err := fmt.Fprintln(t.w, t.line(subject, outOfPlace, inPlace, rows[len(rows)-1].Finished.Local().Format(time.DateTime)))
	return err
}

func (t *collectiveTable) cells(row results.Row) []string {
	times := row.TimeUS
	us, algorithm, bus := t.figures(row)
	t.mu.Lock()
	t.busSum, t.busCount = t.busSum+bus, t.busCount+1
	t.mu.Unlock()
	if t.CPUTime && row.CPUMeanUS != nil {
		us = *row.CPUMeanUS
	}
	wrong := "N/A"
	if row.Wrong != nil {
		wrong = strconv.FormatInt(*row.Wrong, 10)
	}
	cells := []string{fitted(us, 7), fitted(algorithm, 6), fitted(bus, 6), wrong}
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
func (s *Settings) figures(row results.Row) (us, algorithm, bus float64) {
	if !isTimed(row) {
		return 0, 0, 0
	}
	scale := 1e-9
	us = s.timeOf(row)
	if us > 0 {
		scale *= *row.TimeUS.Mean / us
	}
	return us, *row.BytesPerS * scale, *row.BusBytesPerS * scale
}

// timeOf reduces over the threads of nccl-tests, each of which waits for all of its -g GPUs.
func (s *Settings) timeOf(row results.Row) (us float64) {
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
func (t *collectiveTable) End(record *results.Record) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	var out string
	switch {
	case !t.begun:
	case record.Status == results.OK || record.Failure.Is(results.FailureTooSlow):
		var verdict string
		if record.Status != results.OK {
			verdict = "FAILED"
		} else if t.MinBusGBs > 0 {
			verdict = "OK"
		}
		average := t.busSum / float64(max(t.busCount, 1))
		out = fmt.Sprintf("# Out of bounds values : 0 OK\n# Avg bus bandwidth    : %s %s\n", text.Figure(&average, 1), verdict)
		if t.MemoryReport {
			out += memoryLine(record.Ranks)
		}
		out += fmt.Sprintf("#\n# Collective test concluded: %s\n#\n\n", t.Program)
	case record.Failure.Is(results.FailureWrongData):
		out = "# Out of bounds values : 1 FAILED\n"
		fallthrough
	default:
		out += fmt.Sprintf("# Test failure: %s\n", harmless(record.Error))
	}
	_, err := io.WriteString(t.w, out)
	return err
}
