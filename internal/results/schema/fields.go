// Package schema has the one table of a row's fields.
package schema

import (
	"cmp"
	"strconv"

	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

// Name identifies a field.
type Name string

// The fields that code asks for by name.
const (
	Hosts     Name = "hosts" // of a pair: WithinHosts or AcrossHosts
	Algorithm Name = "algorithm"
	Group     Name = "group"
	Signal    Name = "signal"
	Credit    Name = "credit"
	Engine    Name = "engine"
	Memory    Name = "memory"
)

// The terms of Hosts.
const (
	WithinHosts = "within hosts"
	AcrossHosts = "across hosts"
)

type row = results.Row

type field struct {
	name Name
	term func(*row) string // for the row's Variant
}

// fields are in the order of a variant's phrase.
var fields = [...]field{
	{Hosts, nil},
	{Algorithm, func(r *row) string { return when(!r.Options.AutoAlgorithm, r.Algorithm) }}, // a worse choice is a regression of the same row
	{"in_place", func(r *row) string { return when(r.InPlace, "in place") }},
	{"overlapping", func(r *row) string { return when(r.Overlapping, "overlapping") }},
	{"root", func(r *row) string { return numbered("root ", r.Root) }},
	{Group, func(r *row) string {
		return when(r.Group != nil, text.Words(numbered("group ", r.Group), "of", r.Options.Split))
	}},
	{Signal, func(r *row) string { return r.Variant.Signal }},
	{Credit, func(r *row) string { return when(r.Variant.Credit == "skip", "credits skipped") }},
	{Engine, func(r *row) string { return r.Engine }},
	{"path", func(r *row) string { return r.Path }},
	{"traffic", func(r *row) string { return r.Options.Traffic }},
	{"measured_ranks", func(r *row) string { return unusual("measured ranks ", r.Options.MeasuredRanks, 0) }},
	{"load", func(r *row) string { return when(r.Load != "", "under "+r.Load) }},
	{"registration", func(r *row) string { return when(r.Options.Registration != "", r.Options.Registration+" registration") }},
	{"graph_launches", func(r *row) string { return unusual("graph launches ", r.Options.GraphLaunches, 0) }},
	{Memory, memoryTerm},
	{"sharing", func(r *row) string {
		return when(r.Options.Sharing != "" && r.Options.Sharing != "gpu", "sharing "+r.Options.Sharing)
	}},
	{"queue_depth", func(r *row) string { return unusual("depth ", r.Options.QueueDepth, 1024) }},
	{"contexts", func(r *row) string { return unusual("contexts ", r.Options.Contexts, 1) }},
	{"posts", func(r *row) string { return unusual("posts ", r.Options.Posts, 1) }},
	{"aggregate", func(r *row) string { return when(r.Options.Aggregate, "aggregated") }},
	{"bidirectional", func(r *row) string { return when(r.Options.Bidirectional, "both ways") }},
	{"touch", func(r *row) string { return when(r.Options.Touch, "touched") }},
	{"unalign", func(r *row) string { return unusual("unalign ", r.Options.Unalign, 0) }},
	{"blocking", func(r *row) string { return unusual("blocking ", r.Options.Blocking, 0) }},
	{"calls", func(r *row) string { return unusual("calls ", r.Options.Calls, 1) }},
}

func when(set bool, term string) string {
	if set {
		return term
	}
	return ""
}

func numbered(label string, number *int) string {
	if number == nil {
		return ""
	}
	return label + strconv.Itoa(*number)
}

func unusual(label string, value, usual int) string {
	if value == 0 || value == usual {
		return ""
	}
	return label + strconv.Itoa(value)
}

func memoryTerm(r *row) string {
	local := cmp.Or(r.Options.LocalMemory, "host")
	if remote := cmp.Or(r.Options.RemoteMemory, local); remote != local {
		return local + " to " + remote + " memory"
	}
	return when(local != "host", local+" memory")
}
