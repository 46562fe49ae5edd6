package text

import (
	"os/exec"
	"strings"
	"testing"
)

func TestAShellReadsACommandLineAsItsWords(t *testing.T) {
	words := []string{"--label", "a=b c", "", "it's", "$(id)", "`id`;*", "~", "#", "two\nlines", "é"}
	got, err := exec.CommandContext(t.Context(), "sh", "-c", CommandLine(append([]string{"printf", "%s|"}, words...))).Output()
	if want := strings.Join(words, "|") + "|"; string(got) != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
