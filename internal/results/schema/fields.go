// Package schema has the one table of a row's fields, which gives a row's key, the settings in a table's heading, and
// CSV in both directions. A new setting needs its field in results.Row and one entry at the end of that table.
package schema

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

// Name identifies a field, and is the name of its CSV column.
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

// field says where a row's field appears. It is left out wherever its function is nil.
type field struct {
	name Name
	csv  func(*row) codec
	// key gives a term of the row's Variant. It must be empty for the value that older records imply, or they would
	// no longer be compared with new ones.
	key func(*row) string
	// heading gives the words above a table, or none for a value that is not worth showing.
	heading func(*row) string
}

// fields are in the order of the CSV columns.
var fields = [...]field{
	{name: "test", csv: func(r *row) codec { return word(&r.Test) }},
	{name: "op", csv: func(r *row) codec { return word(&r.Op) }},
	{name: "transport", csv: func(r *row) codec { return word(&r.Transport) },
		heading: func(r *row) string { return text.If(r.Group != nil, prefixed("on ", r.Transport)) }},
	{name: "provider", csv: func(r *row) codec { return word(&r.Provider) }},
	{name: "path", csv: func(r *row) codec { return word(&r.Path) },
		key: func(r *row) string { return r.Path }},
	{name: Engine, csv: func(r *row) codec { return word(&r.Engine) },
		key:     func(r *row) string { return r.Engine },
		heading: func(r *row) string { return prefixed("engine ", r.Engine) }},
	{name: Signal, csv: func(r *row) codec { return word(&r.Variant.Signal) },
		key:     func(r *row) string { return r.Variant.Signal },
		heading: func(r *row) string { return suffixed(r.Variant.Signal, " signal") }},
	{name: Credit, csv: func(r *row) codec { return word(&r.Variant.Credit) },
		key:     func(r *row) string { return text.If(r.Variant.Credit == "skip", "credits skipped") },
		heading: func(r *row) string { return prefixed("credit ", r.Variant.Credit) }},
	{name: "bytes", csv: func(r *row) codec { return integer(&r.Bytes) }},
	{name: "iters", csv: func(r *row) codec { return integer(&r.Iters) }},
	{name: "metric", csv: func(r *row) codec { return word(&r.Metric) }},
	{name: "mean_us", csv: func(r *row) codec { return figure(&r.TimeUS.Mean) }},
	{name: "min_us", csv: func(r *row) codec { return figure(&r.TimeUS.Min) }},
	{name: "median_us", csv: func(r *row) codec { return figure(&r.TimeUS.Median) }},
	{name: "median_low_us", csv: func(r *row) codec { return figure(&r.TimeUS.MedianLow) }},
	{name: "median_high_us", csv: func(r *row) codec { return figure(&r.TimeUS.MedianHigh) }},
	{name: "stddev_us", csv: func(r *row) codec { return figure(&r.TimeUS.StdDev) }},
	{name: "p90_us", csv: func(r *row) codec { return figure(&r.TimeUS.P90) }},
	{name: "p99_us", csv: func(r *row) codec { return figure(&r.TimeUS.P99) }},
	{name: "p99_9_us", csv: func(r *row) codec { return figure(&r.TimeUS.P999) }},
	{name: "max_us", csv: func(r *row) codec { return figure(&r.TimeUS.Max) }},
	{name: "bytes_per_s", csv: func(r *row) codec { return figure(&r.BytesPerS) }},
	{name: "msgs_per_s", csv: func(r *row) codec { return figure(&r.MsgsPerS) }},
	{name: "doorbells_per_op", csv: func(r *row) codec { return figure(&r.DoorbellsPerOp) }},
	{name: "event_mean_us", csv: func(r *row) codec { return figure(&r.EventMeanUS) }},
	{name: "wrong", csv: func(r *row) codec { return optional(&r.Wrong, integer) },
		heading: func(r *row) string { return text.If(r.Wrong == nil, "not checked") }},
	{name: "warmup_iters", csv: func(r *row) codec { return optional(&r.WarmupIters, integer) }},
	{name: "samples", csv: func(r *row) codec { return integer(&r.Samples) }},
	{name: "batch", csv: func(r *row) codec { return integer(&r.Batch) }},
	{name: "sharing", csv: func(r *row) codec { return word(&r.Options.Sharing) },
		key: func(r *row) string {
			return text.If(r.Options.Sharing != "gpu", prefixed("sharing ", r.Options.Sharing))
		},
		heading: func(r *row) string { return prefixed("sharing ", r.Options.Sharing) }},
	{name: "queue_depth", csv: func(r *row) codec { return integer(&r.Options.QueueDepth) },
		key:     func(r *row) string { return unusual("depth ", r.Options.QueueDepth, 1024) },
		heading: func(r *row) string { return unusual("depth ", r.Options.QueueDepth, 0) }},
	{name: "contexts", csv: func(r *row) codec { return integer(&r.Options.Contexts) },
		key: func(r *row) string { return unusual("contexts ", r.Options.Contexts, 1) }},
	{name: "posts", csv: func(r *row) codec { return integer(&r.Options.Posts) },
		key: func(r *row) string { return unusual("posts ", r.Options.Posts, 1) },
		heading: func(r *row) string {
			return text.If(r.Metric == results.HalfRoundTrip, suffixed(unusual("", r.Options.Posts, 1), " puts a message"))
		}},
	{name: "aggregate", csv: func(r *row) codec { return boolean(&r.Options.Aggregate) },
		key: func(r *row) string { return text.If(r.Options.Aggregate, "aggregated") }},
	{name: "bidirectional", csv: func(r *row) codec { return boolean(&r.Options.Bidirectional) },
		key: func(r *row) string { return text.If(r.Options.Bidirectional, "both ways") },
		heading: func(r *row) string {
			return text.If(r.Options.Bidirectional && r.Options.Posts == 0, "both directions added up")
		}},
	{name: "local_memory", csv: func(r *row) codec { return word(&r.Options.LocalMemory) }},
	{name: "remote_memory", csv: func(r *row) codec { return word(&r.Options.RemoteMemory) }},
	{name: Memory, key: memory, heading: importedMemory},
	{name: "took_effect", csv: func(r *row) codec { return effects(&r.TookEffect, true) }},
	{name: "type", csv: func(r *row) codec { return word(&r.Type) }},
	{name: "count", csv: func(r *row) codec { return optional(&r.Count, integer) }},
	{name: "root", csv: func(r *row) codec { return optional(&r.Root, integer) },
		key: func(r *row) string { return numbered("root ", r.Root) }},
	{name: "in_place", csv: func(r *row) codec { return boolean(&r.InPlace) }, key: inPlace, heading: inPlace},
	{name: Algorithm, csv: func(r *row) codec { return word(&r.Algorithm) },
		// If ginbench chooses a worse algorithm, that is a regression of the same row.
		key: func(r *row) string { return text.If(!r.Options.AutoAlgorithm, r.Algorithm) }},
	{name: "auto_algorithm", csv: func(r *row) codec { return boolean(&r.Options.AutoAlgorithm) }},
	{name: "bus_bytes_per_s", csv: func(r *row) codec { return figure(&r.BusBytesPerS) }},
	{name: "straggler", csv: straggler(func(s *results.Straggler) codec { return integer(&s.Rank) })},
	{name: "straggler_excess_us", csv: straggler(func(s *results.Straggler) codec { return number(&s.ExcessUS) })},
	{name: "rank_mean_us", csv: func(r *row) codec { return numbers(&r.RankMeanUS) }},
	{name: "rank_waiting_us", csv: func(r *row) codec { return numbers(&r.RankWaitingUS) }},
	{name: "touch", csv: func(r *row) codec { return boolean(&r.Options.Touch) },
		key:     func(r *row) string { return text.If(r.Options.Touch, "touched") },
		heading: func(r *row) string { return text.If(r.Options.Touch, "buffers touched") }},
	{name: "unalign", csv: func(r *row) codec { return integer(&r.Options.Unalign) }, key: unalign, heading: unalign},
	{name: "blocking", csv: func(r *row) codec { return integer(&r.Options.Blocking) }, key: blocking, heading: blocking},
	{name: "calls", csv: func(r *row) codec { return integer(&r.Options.Calls) },
		key:     func(r *row) string { return unusual("calls ", r.Options.Calls, 1) },
		heading: func(r *row) string { return suffixed(unusual("", r.Options.Calls, 1), " calls an iteration") }},
	{name: "cycle", csv: func(r *row) codec { return integer(&r.Cycle) },
		heading: func(r *row) string { return unusual("cycle ", r.Cycle, 0) }},
	{name: "row_finished", csv: func(r *row) codec { return instant(&r.Finished) }},
	{name: "pair", csv: func(r *row) codec { return optional(&r.Pair, pair) }},
	{name: Hosts}, // a row does not know its pair's hosts, so Variant.With sets this term
	{name: "suspect", csv: func(r *row) codec { return boolean(&r.Suspect) }},
	{name: "row_error", csv: func(r *row) codec { return word(&r.Error) }},
	{name: "stream_bytes", csv: func(r *row) codec { return integer(&r.Options.StreamBytes) }},

	// From Group on, a file has a column only if one of its rows has a value for it.
	{name: Group, csv: func(r *row) codec { return optional(&r.Group, integer) },
		key: func(r *row) string {
			return text.If(r.Group != nil, text.Words(numbered("group ", r.Group), "of", r.Options.Split))
		}},
	{name: "split", csv: func(r *row) codec { return word(&r.Options.Split) },
		heading: func(r *row) string { return prefixed("groups by ", r.Options.Split) }},
	{name: "traffic", csv: func(r *row) codec { return word(&r.Options.Traffic) }, key: traffic, heading: traffic},
	{name: "overlapping", csv: func(r *row) codec { return boolean(&r.Overlapping) },
		key: func(r *row) string { return text.If(r.Overlapping, "overlapping") }},
	{name: "load", csv: func(r *row) codec { return word(&r.Load) },
		key: func(r *row) string { return prefixed("under ", r.Load) }},
	{name: "measured_ranks", csv: func(r *row) codec { return integer(&r.Options.MeasuredRanks) },
		key: func(r *row) string { return unusual("measured ranks ", r.Options.MeasuredRanks, 0) }},
	{name: "registration", csv: func(r *row) codec { return word(&r.Options.Registration) }, key: registration, heading: registration},
	{name: "graph_launches", csv: func(r *row) codec { return integer(&r.Options.GraphLaunches) }, key: graphLaunches, heading: graphLaunches},
	{name: "per_expert_bytes_per_s", csv: moe(func(m *results.MoE) codec { return figure(&m.PerExpertBytesPerS) })},
	{name: "per_rank_bytes_per_s", csv: moe(func(m *results.MoE) codec { return figure(&m.PerRankBytesPerS) })},
	{name: "off_host_bytes_per_s", csv: moe(func(m *results.MoE) codec { return figure(&m.OffHostBytesPerS) })},
	{name: "busiest_rank", csv: moe(func(m *results.MoE) codec { return optional(&m.BusiestRank, integer) })},
	{name: "busiest_ratio", csv: moe(func(m *results.MoE) codec { return figure(&m.BusiestRatio) })},
	{name: "senders", csv: senderRanks},
	{name: "sender_shares", csv: senderShares},
	{name: "starved", csv: starvedSenders},
	{name: "impact_median", csv: impact(func(i *results.Impact) codec { return figure(&i.Median) })},
	{name: "impact_p99", csv: impact(func(i *results.Impact) codec { return figure(&i.P99) })},
	{name: "load_bytes_per_s", csv: impact(func(i *results.Impact) codec { return figure(&i.LoadBytesPerS) })},
	{name: "put_order", csv: func(r *row) codec { return word(&r.Options.PutOrder) },
		heading: func(r *row) string { return suffixed(r.Options.PutOrder, " order") }},
	{name: "no_effect", csv: func(r *row) codec { return effects(&r.TookEffect, false) }},
	{name: "route", csv: func(r *row) codec { return word(&r.Options.Route) }, key: routeInKey,
		heading: func(r *row) string { return prefixed("route ", r.Options.Route) }},
	{name: "cta_policy", csv: func(r *row) codec { return integer(&r.Options.CTAPolicy) }, key: ctaPolicy, heading: ctaPolicy},
	{name: "device_implementation", csv: func(r *row) codec { return integer(&r.Options.DeviceImplementation) }, key: standsIn, heading: standsIn},
	{name: "max_ctas", csv: func(r *row) codec { return integer(&r.Options.MaxCTAs) }, key: maxCTAs, heading: maxCTAs},
	{name: "cpu_mean_us", csv: func(r *row) codec { return figure(&r.CPUMeanUS) }},
}

// Keys and headings have orders of their own, which users rely on. A field that is not listed comes last.
var (
	keyOrder = placesInOrder(Hosts, Algorithm, "in_place", "overlapping", "root", Group, Signal, Credit, Engine, "path", "traffic",
		"measured_ranks", "load", "registration", "graph_launches", Memory, "sharing", "queue_depth", "contexts", "posts",
		"aggregate", "bidirectional", "touch", "unalign", "blocking", "calls")
	headingOrder = placesInOrder(Engine, "queue_depth", "sharing", Signal, Credit, "posts", "put_order", "split", "transport", "traffic",
		"registration", "graph_launches", "in_place", "bidirectional", Memory, "touch", "calls", "blocking", "unalign", "wrong", "cycle")
)

func placeOf(name Name) int {
	return slices.IndexFunc(fields[:], func(f field) bool { return f.name == name })
}

func placesInOrder(first ...Name) (places []int) {
	for _, name := range first {
		places = append(places, placeOf(name))
	}
	for place, f := range fields {
		if (f.key != nil || f.heading != nil) && !slices.Contains(first, f.name) {
			places = append(places, place)
		}
	}
	return places
}

// Heading lists a row's settings as they are shown above a table.
func Heading(r *results.Row) (settings []string) {
	for _, place := range headingOrder {
		if heading := fields[place].heading; heading != nil && heading(r) != "" {
			settings = append(settings, heading(r))
		}
	}
	return settings
}

func inPlace(r *row) string       { return text.If(r.InPlace, "in place") }
func unalign(r *row) string       { return unusual("unalign ", r.Options.Unalign, 0) }
func blocking(r *row) string      { return unusual("blocking ", r.Options.Blocking, 0) }
func traffic(r *row) string       { return r.Options.Traffic }
func registration(r *row) string  { return suffixed(r.Options.Registration, " registration") }
func graphLaunches(r *row) string { return unusual("graph launches ", r.Options.GraphLaunches, 0) }
func ctaPolicy(r *row) string     { return unusual("CTA policy ", r.Options.CTAPolicy, 0) }
func standsIn(r *row) string      { return unusual("own kernel for -D ", r.Options.DeviceImplementation, 0) }
func maxCTAs(r *row) string       { return unusual("max CTAs ", r.Options.MaxCTAs, 0) }

// routeInKey is empty for what older records imply, which is gin or lsa+gin according to where the ranks were.
// A rail that all ranks are on is GIN like any other.
func routeInKey(r *row) string {
	route := r.Options.Route
	return text.If(route == "lsa" || route == "lsa+rail", "route "+route)
}

func memory(r *row) string {
	local := cmp.Or(r.Options.LocalMemory, "host")
	if remote := cmp.Or(r.Options.RemoteMemory, local); remote != local {
		return local + " to " + remote + " memory"
	}
	return text.If(local != "host", local+" memory")
}

// importedMemory is for other tools' rows, which have no samples. ginbench's own name their memory elsewhere.
func importedMemory(r *row) string {
	return text.If(r.Path == "" && r.Samples == 0 && r.Transport != "nccl", memory(r))
}

func prefixed(label, value string) string { return text.If(value != "", label+value) }
func suffixed(value, label string) string { return text.If(value != "", value+label) }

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
