package cli

import (
	"slices"

	"github.com/ginbench/ginbench/internal/cli/nccltests"
	"github.com/ginbench/ginbench/internal/results/format"
)

// formatsFor lists the formats that hold any of the content.
func formatsFor(content format.Content) []format.Format {
	const timings = format.Benchmarks | format.MoE | format.Own | format.Registrations
	return slices.DeleteFunc([]format.Format{
		format.Table,
		{Name: "json", Holds: format.Anything, Write: format.JSON, Histograms: true},
		{Name: "csv", Holds: timings | format.Pairs, WriteAll: format.CSV},
		nccltests.Format,
		{Name: "bench", Holds: timings, Write: format.Bench, CountsLaunches: true},
		{Name: "prometheus", Holds: timings | format.Pairs | format.Acceptances, WriteAll: format.Prometheus, CountsLaunches: true, OnlyLatest: true},
		{Name: "junit", Holds: format.Checks | format.Acceptances, Write: format.TestCases},
	}, func(f format.Format) bool { return f.Holds&content == 0 })
}
