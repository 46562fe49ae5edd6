package cli

import (
	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/results/history"
	"github.com/ginbench/ginbench/internal/results/page"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/store"
	"github.com/ginbench/ginbench/internal/run"
)

var historyCommand = command{name: "history", operands: "DIR", new: newHistory,
	summary:  "Find when stored results became slower or faster, suddenly or gradually.",
	examples: examplesOf("history", []string{"store", "store --since 90d --only all_reduce --statistic p99"})}

func (a *analysis) loadSelected(in *invocation, selection store.Selection) ([]*series.Launch, []store.Damage, error) {
	if len(in.operands) != 1 {
		return nil, nil, usagef("name one folder, or one file")
	}
	launches, damaged, err := a.load(in, in.operands[0])
	launches = selection.Of(launches)
	if err == nil && len(launches) == 0 {
		err = usagef("no launch in %s matches the selection", in.operands[0])
	}
	return launches, damaged, err
}

func (a *analysis) analyze(launches []*series.Launch) *history.Result {
	return history.Analyze(launches, history.Options{Threshold: a.threshold, Statistic: a.statistic})
}

type historyTool struct {
	tool
	analysis
	selection store.Selection
	format    string
}

func newHistory(_ command, flags *pflag.FlagSet) action {
	h := &historyTool{format: "table"}
	h.addFlags(flags)
	addSelectionFlags(flags, &h.selection, "", "launches")
	addChoice(flags, &h.format, "format", "output format", "table", "json")
	return h
}

func (h *historyTool) run(in *invocation) (int, error) {
	launches, _, err := h.loadSelected(in, h.selection)
	if err != nil {
		return 0, err
	}
	result, status := h.analyze(launches), run.ExitOK
	if result.Inconclusive() {
		status = run.ExitCannotTell
	}
	return status, page.Write(in.stdout, page.Format(h.format), result)
}
