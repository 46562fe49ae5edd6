package gpu

import (
	"testing"
	"time"
)

func TestTheRouteFollowsFromWhatNCCLOffers(t *testing.T) {
	const ranks, refused = 16, Route("")
	for _, c := range []struct {
		connections, teamSize int
		// By what was asked for:
		nothing, nccl, gin, lsa, both Route
	}{
		{betweenAll, 1, ByGIN, ByGIN, ByGIN, refused, ByGIN},
		{betweenAll, 8, ByLSAAndGIN, ByLSAAndGIN, ByGIN, refused, ByLSAAndGIN},
		{betweenAll, 16, ByLSA, ByGIN, ByGIN, ByLSA, ByLSA},
		{onRails, 1, ByRail, ByRail, ByRail, refused, ByRail},
		{onRails, 8, ByLSAAndRail, ByLSAAndRail, refused, refused, refused},
		{onRails, 16, ByLSA, ByLSA, refused, ByLSA, refused},
		{withoutGIN, 8, refused, refused, refused, refused, refused},
		{withoutGIN, 16, ByLSA, ByLSA, refused, ByLSA, refused},
	} {
		check := func(asked Route, prefersGIN bool, want Route) {
			got, err := Offer{1, c.connections, c.teamSize}.route(ranks, asked, prefersGIN)
			if got != want || (err != nil) != (want == refused) {
				t.Errorf("connections %d, teams of %d, asked %q, GIN preferred %v: got %q, %v; want %q", c.connections, c.teamSize, asked, prefersGIN, got, err, want)
			}
		}
		check("", false, c.nothing)
		check("", true, c.nccl)
		check(ByGIN, false, c.gin)
		check(ByLSA, true, c.lsa)
		check(ByLSAAndGIN, true, c.both)
	}
	if _, err := (Offer{0, betweenAll, 8}).route(ranks, "", true); err == nil {
		t.Error("a route without symmetric windows")
	}
}

func TestHowLongNCCLMayTakeToStart(t *testing.T) {
	slow, failed := []progress{{Finished: true}, {}}, []progress{{true, "no memory"}, {}}
	for name, c := range map[string]struct {
		timeout     time.Duration
		ranks       []progress
		lasts, told int // in seconds and lines
	}{
		"a short -T":             {time.Second, slow, 600, 7},
		"a long -T":              {1000 * time.Second, slow, 1000, 8},
		"no -T":                  {0, slow, 2000, 9},
		"a rank that has failed": {0, failed, 5, 1},
	} {
		lasts, told := 0, 0
		w := startWatch{timeout: c.timeout, host: func(int) string { return "ash" }, tell: func(string) { told++ }}
		for lasts < 2000 && w.look(c.ranks, time.Duration(lasts+1)*time.Second) == nil {
			lasts++
		}
		if lasts != c.lasts || told != c.told {
			t.Errorf("%s: %d s and %d lines, want %d and %d", name, lasts, told, c.lasts, c.told)
		}
	}
}
