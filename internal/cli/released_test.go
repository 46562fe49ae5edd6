package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

// These hold what a release has promised. Unlike the golden files, they have no -update.

func TestReleasedFlagsAreKept(t *testing.T) {
	var c command
	checked := 0
	for line := range strings.Lines(string(must(os.ReadFile(testdata + "/released-flags.txt")))) {
		words := strings.Fields(line)
		if line[0] == '#' {
			continue
		} else if line[0] != '\t' {
			var err error
			if c, _, err = splitCommand(words[0], words[1:]); err != nil || c.title() != strings.Join(words, " ") {
				t.Fatalf("%s is no longer a command: %v", words, err)
			}
			continue
		}
		checked++
		_, flags := c.start()
		flag := flags.Lookup(words[0])
		if flag == nil {
			t.Errorf("%s has lost --%s", c.title(), words[0])
			continue
		}
		if now := describeFlag(flag); !slices.Equal(now, words[:4]) {
			t.Errorf("%s has %s, and was released with %s", c.title(), now, words[:4])
		}
		for word := range strings.SplitSeq(words[4], ",") {
			if word == "-" {
				continue
			} else if err := flag.Value.Set(word); err != nil {
				t.Errorf("%s --%s %s: %v", c.title(), flag.Name, word, err)
			}
		}
	}
	if checked < 1709 {
		t.Errorf("the list has shrunk to %d flags", checked)
	}
}

func describeFlag(flag *pflag.Flag) []string {
	words := []string{flag.Name, flag.Shorthand, "value", flag.DefValue}
	if flag.NoOptDefVal != "" {
		words[2] = "switch"
	}
	for i, word := range words {
		if word == "" || word == "0" || word == "false" {
			words[i] = "-"
		}
	}
	return words
}

func TestReleasedRecordsShowInEveryFormat(t *testing.T) {
	t.Chdir(released)
	// The layout of nccl-tests has no room for the rows of these.
	unfit := []string{"all_gather.json", "default.json", "pairs.json", "reg.json"}
	for _, file := range must(filepath.Glob("*.json")) {
		for _, format := range []string{"table", "json", "csv", "nccl", "bench", "prometheus", "junit"} {
			o := call(t, "ginbench show --format "+format, file)
			if format == "nccl" && slices.Contains(unfit, file) {
				o.exits(2).says("can show only")
			} else if o.exits(0); o.stdout == "" || o.stderr != "" {
				t.Error(o)
			}
		}
	}
}
