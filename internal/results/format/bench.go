package format

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/verdict"
	"github.com/ginbench/ginbench/results"
)

// Bench writes Go's benchmark format. A launch gives one line for each row, however often it repeated
// that, so that benchstat too takes launches as its samples.
func Bench(w io.Writer, record *results.Record) error {
	var out strings.Builder
	launch := series.Digest(record, "")
	if v, why := verdict.OfLaunch(launch); v == results.Rejected { // whose rows benchstat would take for good ones
		_, err := fmt.Fprintf(w, "--- FAIL: %s\n", text.Printable(why))
		return err
	}
	iterations := map[series.Key]int64{}
	for i := range record.Results {
		iterations[series.KeyOf(record, &record.Results[i])] = record.Results[i].Iters
	}
	out.WriteString("pkg: ginbench\n")
	for _, p := range launch.Points {
		fmt.Fprintf(&out, "%s %d", benchName(p.Key()), max(iterations[p.Key()], 1))
		for _, m := range []struct {
			value float64
			unit  string
		}{{p.Mean * 1e3, "ns/op"}, {p.Median * 1e3, "median-ns/op"}, {p.P99 * 1e3, "p99-ns/op"}, {p.BytesPerS / 1e6, "MB/s"}} {
			if m.value > 0 {
				fmt.Fprintf(&out, " %s %s", strconv.FormatFloat(m.value, 'g', 7, 64), m.unit)
			}
		}
		out.WriteString("\n")
	}
	return write(w, out.String())
}

func benchName(k series.Key) string {
	word := func(text string) string {
		return strings.Map(func(r rune) rune {
			if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(",.+", r) {
				return r
			}
			return '_'
		}, strings.ReplaceAll(text, ", ", ","))
	}
	name := "Benchmark_" + word(k.Test)
	for _, part := range keyParts(k)[1:] {
		if part.value != "" {
			name += "/" + part.name + "=" + word(part.value)
		}
	}
	return name
}

type keyPart struct{ name, value string }

// keyParts names a row in the formats that other tools read. The test comes first.
func keyParts(k series.Key) []keyPart {
	return []keyPart{{"test", k.Test}, {"op", k.Op}, {"type", k.Type}, {"transport", k.Transport}, {"ranks", strconv.Itoa(k.Ranks)},
		{"variant", k.Variant.String()}, {"metric", string(k.Metric)}, {"bytes", strconv.FormatInt(k.Bytes, 10)}}
}
