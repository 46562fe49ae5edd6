package run

import "github.com/ginbench/ginbench/internal/collectives/plan"

// Traffic is the pattern of an alltoallv. Its zero value is the usual one.
type Traffic struct {
	Pattern *plan.Traffic
	Name    string // for the record
	Warning string

	// Of a matrix:
	End      string // its file and last line
	MaxBytes int    // that a rank may send or receive, if not 0
}

func (t Traffic) validate(ranks int) error {
	spec := plan.Spec{Kind: plan.AllToAllV, Ranks: ranks, Traffic: t.Pattern}
	switch {
	case !spec.HasMatrix():
	case len(t.Pattern.Matrix) < ranks:
		return Usagef("the matrix in %s with %d rows, and is too small for %d ranks", t.End, len(t.Pattern.Matrix), ranks)
	case spec.ArrayBytes() > plan.LargestArray:
		return Usagef("the matrix makes a rank send or receive %d bytes, which is too many", spec.ArrayBytes())
	case t.MaxBytes > 0 && spec.ArrayBytes() > t.MaxBytes:
		return Usagef("the matrix makes a rank send or receive %d bytes, which is above -e/--maxbytes; raise that, or leave it out", spec.ArrayBytes())
	}
	return nil
}
