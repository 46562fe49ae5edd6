package compare

import (
	"fmt"

	"github.com/ginbench/ginbench/internal/series"
	"github.com/ginbench/ginbench/results"
)

// launchOf makes a sweep from 4 bytes, doubling, with these times in microseconds.
func launchOf(metric results.Metric, times ...float64) *series.Launch {
	record := &results.Record{Status: results.OK, Ranks: make([]results.Rank, 2)}
	for i, us := range times {
		row := results.Row{Test: "ping", Op: "put", Transport: "tcp", Metric: metric, Bytes: 4 << i}
		row.TimeUS.Mean, row.TimeUS.Median = &us, &us
		rate := float64(row.Bytes) / us * 1e6
		row.BytesPerS = &rate
		record.Results = append(record.Results, row)
	}
	l := series.Digest(record, fmt.Sprint(times[0], ".json"))
	l.ID = ""
	return l
}

func against(base, fresh []*series.Launch) *Result {
	return Compare([]Baseline{{"base", base}}, fresh, Options{})
}
