// Package list has the operations on slices that package slices lacks. None of them changes its argument.
package list

import (
	"cmp"
	"iter"
	"slices"
)

// Map gives nil for an empty list.
func Map[T, U any](all []T, convert func(T) U) []U {
	converted := slices.Grow([]U(nil), len(all))
	for _, element := range all {
		converted = append(converted, convert(element))
	}
	return converted
}

// Where keeps the elements for which a condition holds.
func Where[T any](all []T, holds func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(element T) bool { return !holds(element) })
}

// Set has each value once, in ascending order.
func Set[T cmp.Ordered](all []T) []T { return slices.Compact(slices.Sorted(slices.Values(all))) }

// Group gathers the elements that have the same key. The keys are in the order in which they first appear.
func Group[T any, Key comparable](all []T, keyOf func(T) Key) (keys []Key, members map[Key][]T) {
	members = map[Key][]T{}
	for _, element := range all {
		key := keyOf(element)
		if members[key] == nil {
			keys = append(keys, key)
		}
		members[key] = append(members[key], element)
	}
	return keys, members
}

// Runs cuts a list wherever two neighbours do not belong together. It yields each run with the index of its start.
func Runs[T any](all []T, together func(a, b *T) bool) iter.Seq2[int, []T] {
	return func(yield func(int, []T) bool) {
		start := 0
		for end := 1; end <= len(all); end++ {
			if end < len(all) && together(&all[end-1], &all[end]) {
				continue
			}
			if !yield(start, all[start:end:end]) {
				return
			}
			start = end
		}
	}
}

// RunsWhere yields the runs in which a condition holds.
func RunsWhere[T any](all []T, holds func(T) bool) iter.Seq2[int, []T] {
	return func(yield func(int, []T) bool) {
		for start, run := range Runs(all, func(a, b *T) bool { return holds(*a) == holds(*b) }) {
			if holds(run[0]) && !yield(start, run) {
				return
			}
		}
	}
}
