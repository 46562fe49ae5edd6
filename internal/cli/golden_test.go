package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/results"
)

func transcript(t *testing.T, lines ...string) (text string) {
	for _, line := range lines {
		text += call(t, line).String()
	}
	return text
}

func TestGoldenHelp(t *testing.T) {
	golden(t, "help/ginbench", transcript(t, "ginbench --help"))
	_, listed, _ := strings.Cut(call(t, "ginbench --help").stdout, "own --help):\n")
	listed, _, _ = strings.Cut(listed, "\n\n")
	for line := range strings.Lines(listed) {
		name := strings.Fields(line)[0]
		golden(t, "help/"+name, transcript(t, "ginbench "+name+" --help"))
	}
	for _, program := range []string{"all_reduce_perf", "ginSignalLatency_pingPong_perf", "ginGetBW_perf"} {
		golden(t, "help/"+program, transcript(t, program+" --help"))
	}
}

func TestGoldenCompletion(t *testing.T) {
	for _, shell := range []string{"bash", "zsh", "fish"} {
		golden(t, "completion/"+shell, transcript(t, "ginbench completion "+shell))
	}
}

func TestGoldenUsageErrors(t *testing.T) {
	t.Chdir(t.TempDir())
	var text string
	for line := range strings.Lines(string(must(os.ReadFile(testdata + "/usage-errors.txt")))) {
		o := call(t, line)
		text += o.String()
		if o.status != 2 {
			t.Errorf("want a usage error: %v", o)
		}
	}
	golden(t, "usage-errors", text)
}

func TestGoldenFormats(t *testing.T) {
	t.Chdir(released)
	for _, format := range []string{"table", "csv", "nccl", "bench", "prometheus", "junit"} {
		var text string
		for _, file := range must(filepath.Glob("*.json")) {
			text += transcript(t, "ginbench show "+file+" --format "+format)
		}
		golden(t, "show/"+format, text+transcript(t, "ginbench show bw.json failed.json bw.json --format "+format))
	}
	golden(t, "show/json", transcript(t, "ginbench show bw.json failed.json --format json"))
}

func TestGoldenTools(t *testing.T) {
	t.Chdir(t.TempDir())
	nights(t, "base", 0, "1.15", nearly25...)
	nights(t, "slow", 20, "1.16", 32, 33, 32, 33, 32, 33, 32, 32)
	nights(t, "same", 40, "1.16", 25, 25.1, 24.9, 25)
	nights(t, "noisy", 50, "1.16", 250, 25, 26)
	nights(t, "broken", 60, "1.16", 25, 0)
	write(t, "limits.toml", "[[limit]]\ntest = \"pingpong\"\nmax_bytes = \"1K\"\nmax_us = 26\n")
	for _, format := range []string{"table", "markdown", "json", "junit"} {
		compare := "ginbench compare --format " + format
		golden(t, "compare/"+format, transcript(t, compare+" base slow", compare+" base same", compare+" base noisy", compare+" base broken",
			compare+" slow --limits limits.toml --pinned base"))
	}
	golden(t, "import", transcript(t, "ginbench import base slow --store store", "ginbench import slow broken --store store --label rack=7"))
	golden(t, "history", transcript(t, "ginbench history store", "ginbench history store --format json"))
	text := transcript(t, "ginbench report store -o page.html --new_label library=1.16")
	golden(t, "report", text+regexp.MustCompile(`(?s)<svg.*?</svg>|<style>.*?</style>`).ReplaceAllString(string(must(os.ReadFile("page.html"))), "[left out]"))
}

// The layouts that are printed during a run depend on its flags too. Here they get a stored record's rows.
func TestGoldenLiveLayouts(t *testing.T) {
	var text strings.Builder
	for _, c := range [][2]string{
		{"default", "ginbench"}, {"bw", "ginbench bw -b 1K -e 2K"}, {"pairs", "ginbench pairs"}, {"all_reduce", "ginbench all_reduce -e 1G"},
		{"pingpong", "ginPutLatency_pingPong_perf"}, {"ping", "ginGetLatency_ping_perf"}, {"bw", "ginPutBW_perf"},
		{"all_reduce", "all_reduce_perf"}, {"all_reduce", "all_reduce_perf -b 64 -e 128 -f 2 -I 1 -S 1 -a 3 -m 2 -u 1 -c 0"},
		{"all_reduce", "ginbench all_reduce --format nccl --placement both -a 0 --algo ring --engine queue --touch -z 1 --gin_strong_signal --gin_skip_credit_check"},
		{"failed", "all_reduce_perf -a 2"},
	} {
		var record results.Record
		words := strings.Fields(c[1])
		o, _, err := parse(words[0], words[1:])
		if err != nil || json.Unmarshal(must(os.ReadFile(released+"/"+c[0]+".json")), &record) != nil {
			t.Fatal(c, err)
		}
		text.WriteString("$ " + c[1] + "\n")
		printer := o.Format.Live(&text, &text, o.Sizes)
		must(0, printer.Begin(&record, "shm"))
		for rows := record.Results; len(rows) > 0 && rows[0].Pair == nil; {
			size := slices.DeleteFunc(slices.Clone(rows), func(r results.Row) bool { return r.Bytes != rows[0].Bytes })
			must(0, printer.Add(size))
			rows = rows[len(size):]
		}
		must(0, printer.End(&record))
	}
	golden(t, "live", text.String())
}
