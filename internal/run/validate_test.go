package run

import (
	"bytes"
	"testing"

	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// gathered is a job whose ranks have these parts, with spaces between.
type gathered struct {
	fabric.Job
	parts string
}

func (g gathered) AllGather([]byte) ([][]byte, error) { return bytes.Fields([]byte(g.parts)), nil }

func TestTheFirstRankThatDiffersIsNamed(t *testing.T) {
	for parts, want := range map[string]int{"a": -1, "a a a": -1, "a a b c": 2, "b a a": 1} {
		if got, err := firstUnlike(gathered{parts: parts}, nil); got != want || err != nil {
			t.Errorf("%s gave rank %d and %v, want %d", parts, got, err, want)
		}
	}
}
