package placement

import (
	"fmt"
	"testing"

	"github.com/ginbench/ginbench/internal/sys"
)

// on allows some CPUs of a machine whose cores each have two, numbered side by side.
func on(machine string, ids ...int) Request {
	request := Request{Machine: machine}
	for _, id := range ids {
		request.Allowed = append(request.Allowed, sys.CPU{ID: id, Core: id / 2})
	}
	return request
}

func TestPlan(t *testing.T) {
	for want, c := range map[string]struct {
		threads  int
		requests []Request
	}{
		"[0] [2] ":                       {1, []Request{on("a", 0, 1, 2, 3), on("a", 0, 1, 2, 3)}},
		"[4] [0] ":                       {1, []Request{{Machine: "a", Allowed: on("a", 0, 2, 4, 6).Allowed, Near: []int{4, 6}}, on("a", 0, 2, 4, 6)}},
		"[0] [0] ":                       {1, []Request{on("a", 0, 1, 2, 3), on("b", 0, 1, 2, 3)}},
		"[2] [0]launcher ":               {1, []Request{on("a", 0, 1, 2, 3), on("a", 0, 1)}},
		"[0 2]core [1 3]core ":           {2, []Request{on("a", 0, 1, 2, 3), on("a", 0, 1, 2, 3)}},
		"[5]launchercpu [5]launchercpu ": {1, []Request{on("a", 5), on("a", 5)}},
	} {
		got, shared := "", false
		places := Plan(c.requests, c.threads)
		for _, place := range places {
			got += fmt.Sprint(place.CPUs) + map[bool]string{true: "launcher"}[place.ByLauncher] +
				map[bool]string{true: "cpu"}[place.SharesCPU] + map[bool]string{true: "core"}[place.SharesCore] + " "
			shared = shared || place.SharesCPU || place.SharesCore
		}
		if got != want || shared != (len(Warnings(places)) > 0) {
			t.Errorf("got %q with warnings %q, want %q", got, Warnings(places), want)
		}
	}
}
