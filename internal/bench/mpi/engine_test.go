package mpi

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/collectives/plan"
)

func TestEveryCollectiveHasItsNumberInTheBinding(t *testing.T) {
	for _, kind := range plan.Kinds {
		if !slices.Contains(kinds, kind) {
			t.Errorf("%s is missing from kinds", kind)
		}
	}
	source, err := os.ReadFile("binding/binding.c")
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, kind := range kinds {
		names = append(names, strings.ToUpper(string(kind)))
	}
	if enum := "enum { " + strings.Join(names, ", ") + " };"; !strings.Contains(strings.Join(strings.Fields(string(source)), " "), enum) {
		t.Errorf("binding.c lacks %s", enum)
	}
	for _, name := range names {
		if name != "BARRIER" && !strings.Contains(string(source), "case "+name+":") { // which is the default
			t.Errorf("binding.c has no case for %s", name)
		}
	}
}
