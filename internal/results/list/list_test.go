package list

import (
	"maps"
	"reflect"
	"slices"
	"testing"
)

func TestRunsWhere(t *testing.T) {
	got := maps.Collect(RunsWhere([]int{2, 4, 1, 3, 6}, func(n int) bool { return n%2 == 0 }))
	if want := map[int][]int{0: {2, 4}, 4: {6}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestGroupKeepsTheOrderOfFirstAppearance(t *testing.T) {
	keys, members := Group([]string{"bb", "a", "cc"}, func(word string) int { return len(word) })
	if want := []int{2, 1}; !slices.Equal(keys, want) {
		t.Errorf("the keys are %v, want %v", keys, want)
	}
	if want := map[int][]string{1: {"a"}, 2: {"bb", "cc"}}; !reflect.DeepEqual(members, want) {
		t.Errorf("the members are %v, want %v", members, want)
	}
}
