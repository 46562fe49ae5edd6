package format

import (
	"encoding/csv"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/schema"
	"github.com/ginbench/ginbench/internal/results/signoff"
	"github.com/ginbench/ginbench/results"
)

// CSV writes a header and a line for each row. An unknown figure is an empty cell.
func CSV(w io.Writer, records ...*results.Record) error {
	var row results.Row
	var launch schema.Launch
	columns := schema.Columns(&row, &launch)
	labels := map[string]string{}
	for _, record := range records {
		maps.Copy(labels, record.Labels)
	}
	keys := slices.Sorted(maps.Keys(labels))

	header := list.Map(columns, func(c schema.Column) string { return c.Name })
	for _, key := range keys {
		header = append(header, schema.LabelPrefix+key)
	}
	header = append(header, schema.OnlyWritten...)
	lines := [][]string{header}
	for i, record := range records {
		launch = csvLaunch(record, i+1)
		for _, row = range record.Results {
			line := make([]string, 0, len(header))
			for _, c := range columns {
				line = append(line, c.Write())
			}
			for _, key := range keys {
				line = append(line, schema.Quote(record.Labels[key]))
			}
			lines = append(lines, append(line, onlyWritten(record, &row)...))
		}
	}

	for place := len(header) - 1; place >= 0; place-- {
		optional := place >= len(columns)+len(keys) || place < len(columns) && columns[place].Optional
		if optional && !slices.ContainsFunc(lines[1:], func(line []string) bool { return line[place] != "" }) {
			for i := range lines {
				lines[i] = slices.Delete(lines[i], place, place+1)
			}
		}
	}
	return csv.NewWriter(w).WriteAll(lines)
}

// onlyWritten gives the cells of schema.OnlyWritten.
func onlyWritten(record *results.Record, row *results.Row) []string {
	var link results.Link
	if row.Link != nil {
		link = *row.Link
	}
	cells := []string{strings.TrimSpace(link.NICs[0] + " " + link.NICs[1]), strings.Join(list.Map(link.Incidents, signoff.Incident), "; "), ""}
	if record.Acceptance != nil {
		cells[2] = string(record.Acceptance.Verdict)
	}
	return list.Map(cells, schema.Quote)
}

func csvLaunch(record *results.Record, number int) schema.Launch {
	launch := schema.Launch{Number: strconv.Itoa(number), FormatVersion: record.FormatVersion, Status: record.Status, Error: record.Error,
		Started: record.Started, Launcher: record.Launcher, Version: record.Build.Version, Ranks: len(record.Ranks), Hosts: hostList(record.Ranks)}
	if record.Failure != nil {
		launch.Failure = record.Failure.Kind
	}
	return launch
}

// hostList names a host once for ranks in a row. A reader spreads the ranks evenly over the list, so if the hosts have
// different numbers of ranks, it has the host of every rank. Otherwise a pair within a host could become one across hosts.
func hostList(ranks []results.Rank) string {
	all := list.Map(ranks, func(r results.Rank) string { return r.Host })
	short := slices.Compact(slices.Clone(all))
	for i, host := range all {
		if host != short[i*len(short)/len(all)] && !slices.Contains(all, "") {
			return strings.Join(all, " ")
		}
	}
	return strings.Join(short, " ")
}

func integer[Int int | int64](value *Int) string {
	if value == nil {
		return ""
	}
	return strconv.FormatInt(int64(*value), 10)
}
