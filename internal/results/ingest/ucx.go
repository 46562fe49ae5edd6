package ingest

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

// ucxTable reads ucx_perftest. The server prints a box that names the test and its size, and the client
// the figures, so a log often has only those.
type ucxTable struct {
	table
	boxed, described, sized bool
	api                     string
	said                    hints

	separator   string // with -v
	names       int    // the columns before its figures
	marksFinal  bool   // a test's last line starts with "Final:"
	onlyFinal   bool   // -f
	hasMedian   bool   // rather than another percentile
	timeTitle   string // latency or overhead, where that tells the kind of test
	batchName   string
	provisional bool // the last row is a progress report, which the next line replaces
	inexactSize bool // of the last row
	lastLine    int
}

var ucxHeader = regexp.MustCompile(`((?:[^\s,;]+ *[,;\t] *)*)"?iterations"? *([,;\t]).*_lat.*avg_lat.*`)

func (r *logReader) startUCX(l *line) bool {
	box := strings.Contains(l.text, "| API: ")
	units := strings.Contains(l.text, "(usec) ") && strings.Contains(l.text, "(MB/s)")
	titles := strings.Contains(l.text, "# iterations |")
	var header []string
	if containsAny(l.text, "avg_lat", "AVG_LAT", "Avg_Lat") {
		header = ucxHeader.FindStringSubmatch(strings.ToLower(l.text))
	}
	if !box && !units && !titles && header == nil {
		return false
	}
	t, _ := r.current(l).(*ucxTable)
	if t == nil || t.hasRows() || box && t.boxed || !box && t.stage >= atHeading {
		t = &ucxTable{}
		t.said = r.open(l, "ucx_perftest", t)
		t.template.Transport, t.footless = "ucx", true
		t.setRankCount(2)
	}
	switch {
	case box:
		t.boxed, t.api = true, wordAfter(l.text, "| API")
	case units:
		t.timeTitle = "latency"
		if strings.Contains(l.text, "overhead") {
			t.timeTitle = "overhead"
		}
	case titles:
		t.marksFinal, t.onlyFinal = strings.Contains(l.text, " Stage "), strings.Contains(l.text, " Test ")
		if !t.marksFinal && !t.onlyFinal {
			t.timeTitle = "" // old versions call every time a latency
		}
		t.hasMedian = strings.Contains(l.text, "typical") || strings.Contains(l.text, "50.0%ile")
		t.reachHeading(l, strings.IndexByte(l.text, '|'))
	default:
		t.separator, t.hasMedian = header[2], containsAny(header[0], "typical_lat", "50.0_percentile")
		t.names = strings.Count(header[1], t.separator)
		t.reachHeading(l, max(len(l.text)-len(header[0]), 0))
	}
	return true
}

func (t *ucxTable) note(l *line) {
	phrase := t.margin.cut(l.text)
	if strings.HasPrefix(phrase, "+") && !strings.HasPrefix(phrase, "+-") && strings.Contains(phrase, "-+") {
		t.takeLastRow()
		t.batchName, _, _ = strings.Cut(phrase[1:], "+")
		t.batchName = strings.TrimRight(t.batchName, "-")
		return
	}
	_, cell, _ := strings.Cut(l.text, "| ")
	name, value, _ := strings.Cut(cell, ":")
	value = strings.Trim(value, " |")
	switch row := &t.template; name {
	case "Test":
		t.described = true
		describeUCX(row, value)
	case "Data layout":
		if t.api == "transport" {
			row.Engine = text.Words("uct", value)
		}
	case "Send memory":
		row.Options.LocalMemory = ucxMemory(value)
	case "Recv memory":
		row.Options.RemoteMemory = ucxMemory(value)
	case "Window size":
		t.windowOption().addTo(row, value)
	case "AM header size":
		ucxOptions[0].addTo(row, value)
	case "Device API":
		row.Engine = text.Words(row.Engine, "device_api")
	case "Message size":
		row.Bytes, t.sized = parseCount(value)
	}
}

var ucxOptions = []option{{short: "-H", usual: "0"}, {short: "-T", usual: "1"}, {short: "-M", usual: "single"}, {short: "-x"},
	{short: "-E", usual: "poll"}, {short: "-U", usual: noValue}, {short: "-C", usual: noValue}, {short: "-e", usual: noValue},
	{short: "-W", usual: "127"}, {short: "-A", usual: "thread_spinlock"}, {short: "-r", usual: "recv"}, {short: "-i", usual: "0"},
	{short: "-l", usual: noValue}, {short: "-o", usual: noValue}, {short: "-B", usual: noValue}, {short: "-z", usual: noValue}}

// windowOption has the default of the test, if the server has named that.
func (t *ucxTable) windowOption() option {
	row := &t.template
	wide := t.api != "transport" && row.Test == "bw" && slices.Contains([]string{"tag", "tag_sync", "put", "am"}, row.Op)
	return option{short: "-O", usual: cmp.Or(text.If(wide, "32"), text.If(t.described, "1"))}
}

func ucxMemory(name string) string {
	if name == "cuda" || name == "rocm" {
		return "device"
	}
	return name
}

// describeUCX reads a description such as "tag match latency".
func describeUCX(row *results.Row, description string) {
	row.Op = nameFrom(strings.ReplaceAll(description, "active message", "am"), "latency", "bandwidth", "message", "rate", "/", "match")
	switch {
	case !strings.Contains(description, "latency"):
		row.Test, row.Metric = "bw", results.StreamIteration
	case strings.Contains(description, "/"): // get and the fetching atomics, which nobody answers
		row.Test, row.Metric = "ping", results.LocalCompletion
	default:
		row.Test, row.Metric = "pingpong", results.HalfRoundTrip
	}
}

// ucxFigures are those of the whole test so far. The others on a line are of the last second.
type ucxFigures struct{ iterations, percentile, us, mebibytesPerS, msgsPerS float64 }

var threadMark = regexp.MustCompile(`\[thread \d+]|Final:`)

func (t *ucxTable) splitRow(l *line, fields []string) (name string, figures ucxFigures, ok bool) {
	// The iterations are the whole number before the first time; names may be numbers too.
	first := 1
	for first < len(fields) && (decimalsOf(fields[first]) != 3 || !startsWithDigit(fields[first])) {
		first++
	}
	if t.separator != "" {
		first, fields = t.names+1, strings.Split(strings.TrimRight(threadMark.ReplaceAllString(t.margin.cut(l.text), ""), t.separator), t.separator)
		for i := range fields {
			fields[i] = strings.TrimSpace(fields[i])
			if unquoted, err := strconv.Unquote(fields[i]); err == nil {
				fields[i] = strings.TrimSpace(unquoted)
			}
		}
		if len(fields) < first || strings.Contains(strings.Join(fields, ""), ",") { // which may be a decimal mark
			return "", figures, false
		}
	}
	var all [8]float64
	values := all[:0]
	for _, field := range fields[first-1:] {
		value, isFigure := parseFigure(strings.ReplaceAll(field, ",", ""))
		if !isFigure || len(values) == len(all) {
			break
		}
		values = append(values, value)
	}
	switch {
	case len(values) == 8:
		figures = ucxFigures{values[0], values[1], values[3], values[5], values[7]}
	case len(values) == 4 && len(fields) == first+3 && (decimalsOf(fields[first+1]) == 2 || t.separator != "" && l.ended): // the sum of several threads
		figures = ucxFigures{values[0], math.NaN(), values[1], values[2], values[3]}
	default:
		return "", figures, false
	}
	return strings.Join(fields[:first-1], "/"), figures, figures.iterations < 1e18
}

func (t *ucxTable) row(l *line, fields []string) bool {
	name, figures, ok := t.splitRow(l, fields)
	// The rate comes last, and losing a digit leaves it at a tenth of what the time implies.
	if !l.ended && (ok && figures.msgsPerS*figures.us < 0.3e6 || !ok && (fields[0] == "Final:" || looksLikeRow(l.text))) {
		t.failCutRow()
		return false
	}
	if !ok {
		return false
	}
	final := t.onlyFinal || name == "Final:"
	if name == "Final:" || strings.Contains(name, "[thread") {
		name = ""
	}
	if name != "" && name != t.batchName {
		t.takeLastRow()
		t.batchName = name
	}
	if t.provisional {
		t.dropRows(len(t.record.Results) - 1)
	}
	row := t.addRow()
	t.nameRow(row)
	row.Iters, row.TimeUS.Mean = int64(figures.iterations), known(figures.us)
	row.BytesPerS, row.MsgsPerS = known(figures.mebibytesPerS*mebibyte), known(figures.msgsPerS)
	// In a stream the percentile is of the time to post, which says nothing of the rate.
	if t.hasMedian && row.Kind() != results.KindBandwidth && figures.percentile > 0 {
		row.TimeUS.Median = known(figures.percentile)
	}
	t.inexactSize, t.lastLine = false, l.number
	if !t.sized || t.batchName != "" {
		row.Bytes, t.inexactSize = sizeFromRates(figures)
	}
	t.provisional = !final
	if final {
		t.takeLastRow()
	}
	return true
}

func (t *ucxTable) nameRow(row *results.Row) {
	name := t.batchName
	t.said.addOptions(row, "ucx_", t.windowOption())
	t.said.addOptions(row, "ucx_", ucxOptions...)
	if t.described {
		row.Engine = text.Words(row.Engine, name)
		return
	}
	name = cmp.Or(name, t.said.agreed("ucx_", option{short: "-t"}.value))
	t.said.addOptions(row, "ucx_", option{short: "-D"}, option{short: "-m", usual: "host"})
	row.Op = name
	switch {
	case strings.Contains(name, "_lat"), name == "" && t.timeTitle == "latency":
		row.Test, row.Metric = "pingpong", results.HalfRoundTrip
	case strings.Contains(name, "_bw"), strings.Contains(name, "_mr"), name == "" && t.timeTitle == "overhead":
		row.Test, row.Metric = "bw", results.StreamIteration
	default:
		row.Test = "ucx_perftest"
	}
}

// sizeFromRates divides the bandwidth by the message rate, allowing for how both were rounded.
func sizeFromRates(f ucxFigures) (bytes int64, inexact bool) {
	low := math.Ceil(max(f.mebibytesPerS-0.005, 0) * mebibyte / (f.msgsPerS + 0.5))
	high := math.Floor((f.mebibytesPerS + 0.005) * mebibyte / (f.msgsPerS - 0.5))
	if !(high >= 0 && high < 1e18 && low < 1e18) {
		return 0, true
	}
	return roundest(low, high), low != high
}

// takeLastRow takes the last row as its test's result.
func (t *ucxTable) takeLastRow() {
	if t.provisional && t.marksFinal {
		t.fail(results.FailureUnfinished, cmp.Or(t.batchName, "the test")+" has no final line: its row is the last report of progress")
	}
	if t.inexactSize {
		t.warn(t.lastLine, fmt.Sprintf("the size is not in the log: %d bytes is estimated from the two rates", t.record.Results[len(t.record.Results)-1].Bytes))
	}
	t.provisional, t.inexactSize = false, false
}

func (t *ucxTable) end() bool {
	t.takeLastRow()
	if n := len(t.record.Results); n > 0 && t.batchName != "" && !strings.HasSuffix(t.record.Results[n-1].Op+t.record.Results[n-1].Engine, t.batchName) {
		t.failCutOff()
	}
	if t.hasRows() && t.record.Results[0].Op == "" && t.batchName == "" {
		t.warnOfTable("the client's output does not name the test or its memory: put the server's output before it")
	}
	return t.stage >= atHeading
}
