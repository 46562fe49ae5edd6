package compare

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/sys/bounded"
)

func TestLimits(t *testing.T) {
	for _, c := range []struct {
		text, phrase string
		exit         int
	}{
		{"test = 'ping'\r\nranks = 2\r\nmax_us = 26", "within limits: 0 of 3", 0},
		{"bytes = 8\nmax_us = 25.5", "limit broken: 1 of 1", 3},
		{"min_bytes = '8B'\nmax_bytes = '64K'\nmin_gb_per_s = 0.0005", "1 of 2", 3},
		{"variant = 'strong'\nmax_us = 1", "(variant strong) matches no row", 1},
		{"statistic = 'p99'\nmax_us = 99", "no usable p99", 1},
		{"min_bus_gb_per_s = 1", "no usable figure", 1},
	} {
		path := filepath.Join(t.TempDir(), "limits.toml")
		if err := os.WriteFile(path, []byte("\ufeff[[limit]]\r\n"+c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		limits, err := ReadLimits(path)
		if err != nil {
			t.Fatal(err)
		}
		expect(t, Compare(nil, latencies(250, 25, 25, 26, 26, 26), Options{Limits: limits}), c.exit, c.phrase)
		expect(t, Compare(nil, latencies(26), Options{Limits: limits}), c.exit, c.phrase)
	}
}

func TestALimitSeesEveryLaunchAndTheMean(t *testing.T) {
	two := 2.0
	for name, c := range map[string]struct {
		launches  []*series.Launch
		statistic series.Statistic
		want      Outcome
	}{
		"1 of 10 breaks it":       {latencies(1, 1, 1, 1, 1, 1, 1, 1, 1, 11), "", WithinLimits},
		"2 of 10":                 {latencies(1, 1, 1, 1, 1, 1, 1, 1, 11, 11), "", LimitBroken},
		"4 of 10":                 {latencies(1, 1, 1, 1, 1, 1, 11, 11, 11, 11), "", LimitBroken},
		"the mean is just over":   {withMeans(latencies(1, 1, 1), 2.2), "", WithinLimits},
		"the mean is far over":    {withMeans(latencies(1, 1, 1), 20), "", LimitBroken},
		"two stray means":         {append(withMeans(latencies(1, 1), 20), withMeans(latencies(1, 1, 1, 1, 1), 1)...), "", WithinLimits},
		"three means far over":    {append(withMeans(latencies(1, 1, 1), 20), withMeans(latencies(1, 1, 1, 1, 1), 1)...), "", LimitBroken},
		"the limit is on medians": {withMeans(latencies(1, 1, 1), 20), series.Median, WithinLimits},
	} {
		if r := Compare(nil, c.launches, Options{Limits: []Limit{{MaxUS: &two, Statistic: c.statistic}}}); r.Outcome != c.want {
			t.Errorf("%s: %s", name, r.Summary)
		}
	}
}

func TestEndlessLimitsAreRefused(t *testing.T) {
	if _, err := ReadLimits("/dev/zero"); !errors.Is(err, bounded.TooLarge(maxFileBytes)) {
		t.Error(err)
	}
}

func TestBadLimitsAreExplained(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "no [[limit]]",
		"[limit]\nmax_us = 1":                 "two brackets",
		"[[limit]]\nmax_ms = 1":               "unknown key limit.max_ms",
		"[[limit]]\ntest = 'bw'":              "limit 1: it needs",
		"[[limit]]\nmax_us = nan":             "above 0",
		"[[limit]]\nmax_us = 'x'":             "line 2",
		"[[limit]]\nbytes = '64Q'":            "whole number of bytes",
		"[[limit]]\nbytes = -1":               "whole number of bytes",
		"[[limit]]\nmax_us=1\nstatistic='p5'": "none of",
		"\xff\xfe[\x00":                       "UTF-8",
		"a = " + strings.Repeat("[", 99):      "nested",
		strings.Repeat("a.", 999):             "longer than",
	} {
		if _, err := parseLimits([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}
