package statistics

import (
	"cmp"
	"math"
	"slices"

	"github.com/ginbench/ginbench/internal/results/list"
)

// This is the Mann-Whitney test. Its statistic is the excess of a group's sum of ranks over what chance would give.

// Ascending lists the indices of y in the order of their values.
func Ascending(y []float64) []int {
	order := make([]int, len(y))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(y[a], y[b]) })
	return order
}

// rankSums gives the running sums of the centred ranks of a segment of y, so that sums[b]-sums[a] is the excess of
// its values from a up to b. Equal values have their mean rank, which can only make the test more cautious.
func rankSums(y []float64, start int, order []int) []float64 {
	n := len(order)
	sums := make([]float64, n+1)
	for low, tied := range list.Runs(order, func(a, b *int) bool { return y[*a] == y[*b] }) {
		for _, i := range tied {
			sums[i-start+1] = float64(2*low+len(tied)-n) / 2
		}
	}
	for i := range n {
		sums[i+1] += sums[i]
	}
	return sums
}

// zScore is an excess in standard deviations, for groups of m and n.
func zScore(m, n int, excess float64) float64 {
	return excess / math.Sqrt(float64(m)*float64(n)*float64(m+n+1)/12)
}

// TendsHigher reports whether the second group's values are all higher than the first's, or rank higher by two
// standard deviations, which chance gives about once in 40 times.
func TendsHigher(low, high []float64) bool {
	m, n, all := len(low), len(high), slices.Concat(low, high)
	excess := -rankSums(all, 0, Ascending(all))[m]
	return m*n > 0 && (2*excess == float64(m*n) || zScore(m, n, excess) >= 2)
}

// logPValue is the logarithm of the two-sided p-value of the Mann-Whitney test, for groups of m and n
// whose statistic is excess away from its mean. The normal approximation alone would never let a few
// launches count, however far out they lie.
func logPValue(m, n int, excess float64) float64 {
	m, n = min(m, n), max(m, n)
	pairs := float64(m) * float64(n)
	z := zScore(m, n, excess)
	normal := -z * z / 2
	if z < 30 { // beyond which Erfc underflows
		normal = math.Log(math.Erfc(z / math.Sqrt2))
	}
	if z < 2.5 || m > 40 {
		return normal
	}
	inversions := int(math.Ceil(pairs/2 - excess))
	each := math.Ln2 + logFactorial(m) + logFactorial(n) - logFactorial(m+n)
	if inversions > 400 { // a bound on the count, which is tight for a small group
		return min(normal, each+float64(m)*math.Log(float64(inversions+m*(m+1)/2))-2*logFactorial(m))
	}
	return each + math.Log(orderings(m, n, inversions))
}

// orderings counts the ways to interleave m and n values with at most so many inversions, from the
// coefficients of the Gaussian binomial.
func orderings(m, n, inversions int) (total float64) {
	ways := make([]float64, inversions+1)
	ways[0] = 1
	for i := 1; i <= m; i++ {
		for u := inversions; u >= n+i; u-- {
			ways[u] -= ways[u-n-i]
		}
		for u := i; u <= inversions; u++ {
			ways[u] += ways[u-i]
		}
	}
	for _, count := range ways {
		total += count
	}
	return total
}

func logFactorial(n int) float64 {
	value, _ := math.Lgamma(float64(n + 1))
	return value
}
