package statistics

import (
	"math"
	"slices"

	"github.com/ginbench/ginbench/stats"
)

// piece is a straight line through the values from start up to end. A flat one has no slope.
type piece struct {
	start, end   int
	count        float64 // of the values fitted
	meanX, meanY float64
	slope, sxx   float64
	cost         float64 // squared error in variances, plus what its parameters are charged
}

func (p piece) at(x float64) float64 { return p.meanY + p.slope*(x-p.meanX) }

// leverage is the variance of at(x), in variances of one value.
func (p piece) leverage(x float64) float64 {
	if p.slope == 0 {
		return 1 / p.count
	}
	return 1/p.count + (x-p.meanX)*(x-p.meanX)/p.sxx
}

// Search says what counts as a change.
type Search struct {
	Sign      float64 // 1 if a higher value is slower, and otherwise -1
	Threshold float64 // the smallest change, as a logarithm
	Alpha     float64 // the chance that is allowed for a false alarm
}

// Trend is a series as straight pieces, and the noise around them.
type Trend struct {
	Search
	y        []float64
	pieces   []piece
	variance float64
}

// Fit finds the trend of a series. A rank test proposes cuts, so that false alarms do not depend on the shape of the
// noise. Flat and sloping pieces are then fitted between the cuts, which tells a step from a ramp.
func (s Search) Fit(y []float64) Trend {
	pieces, variance := fitPieces(y, scan(y, s.Alpha))
	return Trend{s, y, pieces, variance}
}

// WithoutFalseEnds drops a first or last piece that would date a shift wrongly.
func (t Trend) WithoutFalseEnds() Trend { return t.withoutPaddedEnds().withoutEndedPeriod() }

// Levels gives each piece as the change from its first value to its last.
func (t Trend) Levels() (levels []Change) {
	for _, p := range t.pieces {
		levels = append(levels, Change{First: p.start, Last: p.end - 1, Before: p.at(float64(p.start)), After: p.at(float64(p.end - 1))})
	}
	return levels
}

type sums struct{ n, x, y, xx, xy, yy float64 }

// fitter fits any segment in constant time, from running sums.
type fitter struct {
	sums                           []sums
	variance, pieceCost, slopeCost float64
}

// fitPieces keeps those of the proposed bounds that a straight line cannot do without.
func fitPieces(y []float64, bounds []int) (pieces []piece, variance float64) {
	if len(bounds) == 2 {
		level := Quantile(slices.Sorted(slices.Values(y)), 0.5)
		return []piece{{end: len(y), meanY: level}}, 0
	}
	refineCuts(y, bounds, modesOf(y, bounds))
	kept := inliers(y, bounds, modesOf(y, bounds))
	logN := math.Log(float64(len(y)))
	f := fitter{sums: make([]sums, len(y)+1), pieceCost: 3*logN - 1, slopeCost: logN + 1}
	jitter, pairs, previous := 0.0, 0.0, -1
	for i, value := range y {
		s := f.sums[i]
		if kept[i] {
			x := float64(i)
			s = sums{s.n + 1, s.x + x, s.y + value, s.xx + x*x, s.xy + x*value, s.yy + value*value}
			if k, _ := slices.BinarySearch(bounds, i+1); previous >= bounds[k-1] {
				jitter, pairs = jitter+(value-y[previous])*(value-y[previous]), pairs+1
			}
			previous = i
		}
		f.sums[i+1] = s
	}
	f.variance = max(jitter/max(2*pairs, 1), minNoise*minNoise) // differences do not take a slope for noise

	// The cuts were placed between flat segments. Placed anew between lines, some prove needless.
	pieces = f.choose(bounds)
	for range 2 {
		pieces = f.choose(f.place(pieces))
	}
	return pieces, f.variance
}

// piece is flat unless a slope pays for itself.
func (f *fitter) piece(start, end int) piece {
	a, b := f.sums[start], f.sums[end]
	n := b.n - a.n
	if n == 0 {
		return piece{start: start, end: end, cost: math.Inf(1)}
	}
	p := piece{start: start, end: end, count: n, meanX: (b.x - a.x) / n, meanY: (b.y - a.y) / n}
	p.sxx = b.xx - a.xx - n*p.meanX*p.meanX
	p.cost = (b.yy-a.yy-n*p.meanY*p.meanY)/f.variance + f.pieceCost
	if sxy := b.xy - a.xy - n*p.meanX*p.meanY; n >= 2*MinSegment {
		if gain := sxy*sxy/p.sxx/f.variance - f.slopeCost; gain > 0 {
			p.slope, p.cost = sxy/p.sxx, p.cost-gain
		}
	}
	return p
}

// choose finds the cheapest pieces that end at some of the bounds. To stay linear, a piece starts at
// one of the last few bounds, or where the best piece up to one of those starts.
func (f *fitter) choose(bounds []int) []piece {
	const lookBack = 32
	costs, from := make([]float64, len(bounds)), make([]int, len(bounds))
	for end := 1; end < len(bounds); end++ {
		costs[end] = f.piece(0, bounds[end]).cost
		for near := max(1, end-lookBack); near < end; near++ {
			for _, start := range [2]int{near, from[near]} {
				if cost := costs[start] + f.piece(bounds[start], bounds[end]).cost; cost < costs[end] {
					costs[end], from[end] = cost, start
				}
			}
		}
	}
	var pieces []piece
	for end := len(bounds) - 1; end > 0; end = from[end] {
		pieces = append(pieces, f.piece(bounds[from[end]], bounds[end]))
	}
	slices.Reverse(pieces)
	return pieces
}

// place returns the pieces' bounds, each moved to where its two neighbours fit best.
func (f *fitter) place(pieces []piece) []int {
	bounds := []int{0}
	for _, right := range pieces[1:] {
		start, best := bounds[len(bounds)-1], right.start
		cost := func(cut int) float64 { return f.piece(start, cut).cost + f.piece(cut, right.end).cost }
		lowest := cost(best)
		for cut := start + MinSegment; cut <= right.end-MinSegment; cut++ {
			if c := cost(cut); c < lowest {
				best, lowest = cut, c
			}
		}
		bounds = append(bounds, best)
	}
	return append(bounds, len(f.sums)-1)
}

// withoutPaddedEnds drops a first or last piece that reaches MinSegment only by borrowing a launch of its
// neighbour's level. The shift would be dated by that launch.
func (t Trend) withoutPaddedEnds() Trend {
	y := t.y
	padded := func(end, neighbour piece, inner int) bool {
		x := float64(inner)
		return end.end-end.start == MinSegment && math.Abs(y[inner]-neighbour.at(x)) < math.Abs(y[inner]-stats.Median(y[end.start:end.end]))
	}
	if n := len(t.pieces); n > 1 && padded(t.pieces[n-1], t.pieces[n-2], len(y)-MinSegment) {
		t.pieces = t.pieces[:n-1]
		t.pieces[n-2].end = len(y)
	}
	if len(t.pieces) > 1 && padded(t.pieces[0], t.pieces[1], MinSegment-1) {
		t.pieces = t.pieces[1:]
		t.pieces[0].start = 0
	}
	return t
}
