package cli

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/results/report"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/store"
	"github.com/ginbench/ginbench/internal/run"
)

var reportCommand = command{name: "report", operands: "DIR -o FILE.html", new: newReport,
	summary:  "Write the verdicts and plots of stored results as one HTML page.",
	common:   "output label since until last only",
	examples: examplesOf("report", []string{"store -o report.html", "store -o report.html --new_label night=2026-03-31"})}

type reportTool struct {
	tool
	sides
	selection store.Selection
	file      string
}

func newReport(_ command, flags *pflag.FlagSet) action {
	r := &reportTool{}
	flags.StringVarP(&r.file, "output", "o", "", "write the page to `FILE`")
	addSelectionFlags(flags, &r.selection, "", "launches")
	r.addFlags(flags)
	return r
}

// Unless flags say otherwise, a report sets so many of each benchmark's latest launches against those before.
const usualNew, usualBase = 5, 50

func (r *reportTool) run(in *invocation) (int, error) {
	if r.file == "" {
		return 0, usagef("report needs -o FILE.html")
	}
	file, err := format.OpenFile(r.file)
	if err != nil {
		return 0, usage(err)
	}
	if err := r.readFixed(in); err != nil {
		return 0, err
	}
	launches, damaged, err := r.loadSelected(in, r.selection)
	if err != nil {
		return 0, err
	}
	folder, _ := filepath.Abs(in.operands[0])
	r.names = series.ShortNames(launches)
	content := report.Content{Title: "ginbench: " + filepath.Base(folder), Launches: launches, Names: r.names, History: r.analyze(launches)}
	launches = slices.DeleteFunc(slices.Clone(launches), (*series.Launch).OnlyChecks)
	base := launches
	if !r.fresh.Narrows() {
		r.fresh.Last = usualNew
		r.notes = append(r.notes, fmt.Sprintf("The latest %d launches of each benchmark that still runs are taken as new.", usualNew))
		runs := map[series.Curve]bool{}
		for _, l := range r.fresh.Of(launches) {
			unranked := l.Benchmark()
			unranked.Ranks = 0
			runs[l.Benchmark()], runs[unranked] = true, true
		}
		base = slices.DeleteFunc(slices.Clone(base), func(l *series.Launch) bool { return !runs[l.Benchmark()] })
	}
	if !r.base.Narrows() {
		r.base.Last = usualBase
	}
	content.New = r.fresh.Of(launches)
	if _, err := r.baseline(base, content.New); err != nil { // as on the first night
		base = nil
		if len(launches) > 0 {
			content.Notes = append(content.Notes, "The selection leaves no baseline to compare with.")
		}
	}
	if base != nil || r.pinned != "" || r.limits != "" {
		if content.Comparison, err = r.compare(base, launches, damaged); err != nil {
			return 0, err
		}
	}
	for _, d := range damaged {
		if content.Comparison == nil || !r.damagesNew(d, launches, content.New) { // the comparison has those as problems
			content.Notes = append(content.Notes, d.Err.Error())
		}
	}
	var text bytes.Buffer
	if err := report.Write(&text, content); err != nil {
		return 0, err
	}
	return run.ExitOK, file.ReplaceDated(text.Bytes(), time.Time{})
}
