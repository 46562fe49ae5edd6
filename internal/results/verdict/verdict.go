// Package verdict ranks and combines [results.Verdict], which every analysis comes to, and judges the launches
// that carry their own findings: those of check, doctor and pairs.
package verdict

import (
	"slices"
	"strings"

	"github.com/ginbench/ginbench/results"
)

var worstFirst = []results.Verdict{results.Rejected, results.CannotTell, results.Accepted, results.NotJudged}

// Compare orders verdicts with the worst first.
func Compare(a, b results.Verdict) int {
	return slices.Index(worstFirst, a) - slices.Index(worstFirst, b)
}

// Worst is the verdict on a whole, given those on its parts.
func Worst(all ...results.Verdict) results.Verdict { return slices.MinFunc(all, Compare) }

// AcceptedIf rejects what does not hold.
func AcceptedIf(holds bool) results.Verdict {
	if holds {
		return results.Accepted
	}
	return results.Rejected
}

// Words gives a verdict as people write it.
func Words(v results.Verdict) string { return strings.ReplaceAll(string(v), "_", " ") }
