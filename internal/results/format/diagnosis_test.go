package format_test

import (
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/results"
)

func TestShowSumsUpADiagnosis(t *testing.T) {
	pass, skip := results.Check{Name: "node/acs", Outcome: results.Pass}, results.Check{Name: "node/governor", Outcome: results.Skip}
	for want, checks := range map[string][]results.Check{
		"0 passed, 0 failed, 1 skipped; cannot tell whether any node is healthy":                              {skip},
		"1 passed, 0 failed, 1 skipped; cannot tell whether any node is healthy":                              {skip, {Name: "hosts/kernel", Outcome: results.Pass}},
		"1 passed, 0 failed, 1 skipped; no reason to drain in what was checked, and cannot tell for the rest": {pass, skip},
		"1 passed, 1 failed, 0 skipped; no reason to drain":                                                   {pass, {Outcome: results.Fail}},
		"0 passed, 1 failed, 1 skipped; drain n2":                                                             {skip, {Outcome: results.Fail, Host: "n2", Drain: true}},
		"1 passed, 0 failed, 0 skipped":                                                                       {pass},
	} {
		var page strings.Builder
		err := format.WholeTable(&page, &results.Record{Status: results.OK, Ranks: []results.Rank{{Host: "n1", PID: 7}}, Checks: checks})
		if text := page.String(); err != nil || !strings.Contains(text, "\n# "+want+"\n") || !strings.Contains(text, "host n1  pid 7\n") {
			t.Errorf("want %q and no transport: %v\n%s", want, err, text)
		}
	}
}

func TestJUnitOfABenchmarkIsNoEmptyPass(t *testing.T) {
	var page strings.Builder
	if err := format.JUnit(&page, &results.Record{Status: results.OK}); err != nil {
		t.Fatal(err)
	}
	if want := `tests="1" failures="0" errors="0" skipped="1"`; !strings.Contains(page.String(), want) {
		t.Errorf("want %s in\n%s", want, page.String())
	}
}

func TestJUnitNamesTheCommand(t *testing.T) {
	for transport, want := range map[string]string{"": `"ginbench doctor"`, "shm": `"ginbench check"`} {
		var page strings.Builder
		err := format.JUnit(&page, &results.Record{Status: results.OK, Checks: []results.Check{{Transport: transport, Outcome: results.Pass}}})
		if err != nil || !strings.Contains(page.String(), want) {
			t.Errorf("want %s: %v\n%s", want, err, page.String())
		}
	}
}
