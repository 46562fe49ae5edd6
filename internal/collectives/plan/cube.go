package plan

import "math/bits"

// cube is the ranks as the corners of a hypercube, for recursive doubling and halving. Where their
// number is no power of two, the first corners have two ranks each: an even one, the extra rank, sends its
// data to the odd one, its proxy, and gets the result back.
type cube struct {
	corners, dimensions, doubled int
	corner                       int
	isExtra, isProxy             bool
	partner                      int
}

const (
	foldPort = iota
	unfoldPort
	firstCubePort
)

func (b *builder) cube() cube {
	c := cube{dimensions: bits.Len(uint(b.Ranks)) - 1, partner: b.Rank ^ 1}
	c.corners = 1 << c.dimensions
	c.doubled = b.Ranks - c.corners
	c.corner = b.Rank - c.doubled
	if b.Rank < 2*c.doubled {
		c.corner, c.isExtra, c.isProxy = b.Rank/2, b.Rank%2 == 0, b.Rank%2 == 1
	}
	return c
}

func (c cube) firstRank(corner int) int { return corner + min(corner, c.doubled) }

// across is the link to the neighbour in a dimension, for the first or the second phase.
func (c cube) across(dimension, phase int) link {
	return link{firstCubePort + phase*c.dimensions + dimension, c.firstRank((c.corner^1<<dimension)+1) - 1}
}

// region gives the part of an array that belongs to the corners from first up to end.
type region func(first, end int) Span

// halves returns the parts that belong to this corner's side of a dimension and to the other side,
// within the lower dimensions' cube.
func (c cube) halves(dimension int, of region) (ours, theirs Span) {
	size := 1 << dimension
	first := c.corner &^ (size - 1)
	return of(first, first+size), of(first^size, first^size+size)
}

// fold reduces an extra rank's terms into its proxy's sum, and returns where this rank's terms then are.
func (b *builder) fold(c cube, terms Span, sum int) int {
	switch l := (link{foldPort, c.partner}); {
	case c.isExtra:
		b.accumulate(one(l, terms, 0), nil, 0, false)
	case c.isProxy:
		b.accumulate(nil, one(l, Span{sum, terms.Bytes}, 0), terms.Offset, false)
		return sum
	}
	return terms.Offset
}

// unfold gives an extra rank its result, which its proxy has at source.
func (b *builder) unfold(c cube, source int, result Span) {
	switch l := (link{unfoldPort, c.partner}); {
	case c.isExtra:
		b.move(nil, one(l, result, 0), nil)
	case c.isProxy:
		b.move(one(l, Span{source, result.Bytes}, result.Offset), nil, nil)
	}
}

// halve leaves each corner with its own part of the reduction, in the array at sum.
func (b *builder) halve(c cube, of region, terms, sum int) {
	if c.dimensions == 0 {
		b.copy(sum, terms, of(0, 1).Bytes)
	}
	for dimension := c.dimensions - 1; dimension >= 0 && !c.isExtra; dimension-- {
		ours, theirs := c.halves(dimension, of)
		l := c.across(dimension, 0)
		b.accumulate(one(l, theirs.from(terms), 0), one(l, ours.from(sum), 0), terms+ours.Offset, dimension == 0)
		terms = sum
	}
}

// double brings every corner's part of the output to all ranks.
func (b *builder) double(c cube, of region, phase int) {
	for dimension := 0; dimension < c.dimensions && !c.isExtra; dimension++ {
		ours, theirs := c.halves(dimension, of)
		l := c.across(dimension, phase)
		b.move(one(l, ours.from(b.out), b.out+ours.Offset), one(l, theirs.from(b.out), 0), nil)
	}
	b.unfold(c, b.out, b.array().from(b.out))
}

func (b *builder) allReduceDoubling() {
	c, sum := b.cube(), b.array().from(b.out)
	terms := b.fold(c, b.array().from(b.in), b.out)
	if c.dimensions == 0 {
		b.copy(b.out, b.in, sum.Bytes)
	}
	for dimension := 0; dimension < c.dimensions && !c.isExtra; dimension++ {
		l := c.across(dimension, 0)
		b.accumulate(one(l, Span{terms, sum.Bytes}, 0), one(l, sum, 0), terms, dimension == c.dimensions-1)
		terms = b.out
	}
	b.unfold(c, b.out, sum)
}

func (b *builder) allReduceHalving() {
	c := b.cube()
	of := func(first, end int) Span { return chunks(b.array(), first, end, c.corners) }
	b.halve(c, of, b.fold(c, b.array().from(b.in), b.out), b.out)
	b.double(c, of, 1)
}

// blocksOf is for an array with a block of some size for each rank.
func (c cube) blocksOf(bytes int) region {
	return func(first, end int) Span {
		return Span{c.firstRank(first) * bytes, (c.firstRank(end) - c.firstRank(first)) * bytes}
	}
}

func (b *builder) allGatherDoubling() {
	c := b.cube()
	b.keepOwnBlock()
	switch l := (link{foldPort, c.partner}); {
	case c.isExtra:
		b.move(one(l, Span{b.in, b.BlockBytes()}, b.out+b.block(b.Rank).Offset), nil, nil)
	case c.isProxy:
		b.move(nil, one(l, b.block(c.partner).from(b.out), 0), nil)
	}
	b.double(c, c.blocksOf(b.BlockBytes()), 0)
}

// sliceBytes is how much of every rank's block fits in the work area at once.
func (b *builder) sliceBytes() int {
	return b.scratch.workBytes / b.Ranks / sliceMultiple * sliceMultiple
}

func (b *builder) reduceScatterHalving() {
	c, work := b.cube(), b.scratch.work()
	pieces(b.BlockBytes(), b.sliceBytes(), func(at, bytes int) {
		terms := b.in
		if bytes < b.BlockBytes() { // the slices of the blocks do not lie together
			for rank := range b.Ranks {
				b.copy(work+rank*bytes, b.in+b.block(rank).Offset+at, bytes)
			}
			terms = work
		}
		b.halve(c, c.blocksOf(bytes), b.fold(c, Span{terms, b.Ranks * bytes}, work), work)
		b.unfold(c, work+c.partner*bytes, Span{b.outputOf(min(b.Rank, c.partner)) + at, bytes})
		if !c.isExtra {
			b.copy(b.out+at, work+b.Rank*bytes, bytes)
		}
	})
}

// barrierDissemination: after round k a rank has heard, directly or not, from the 2^(k+1) before it.
func (b *builder) barrierDissemination() {
	for round := range levels(b.Ranks) {
		b.raise(link{round, b.after(1 << round)}, delivered)
		b.wait(link{round, b.after(-1 << round)}, delivered)
	}
}

func levels(ranks int) int { return bits.Len(uint(ranks - 1)) }
