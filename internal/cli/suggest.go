package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// suggestion offers the name that a mistyped one is nearest to, if any is near.
func suggestion(typed, prefix string, names []string) string {
	plain := strings.NewReplacer("_perf", "", "_", "", "-", "").Replace
	distance := func(name string) int { return levenshtein.ComputeDistance(plain(strings.ToLower(typed)), plain(name)) }
	if len(names) == 0 || len(typed) > 100 {
		return ""
	}
	nearest := slices.MinFunc(names, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) > min(2, len(nearest)/2) {
		return ""
	}
	return fmt.Sprintf("; did you mean %s%s?", prefix, nearest)
}
