package oracle

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
)

// The terms of a reduction are whole numbers, so small that every partial result is exact in the type
// whatever the order. They repeat after a prime number of elements, which no chunk size shares, so
// that a large buffer costs little more than a copy.

func (p Problem) period() int {
	if p.Ranks > 16 {
		return 251
	}
	return 4093
}

// draw makes up every rank's term for one element.
func (p Problem) draw(f format, element int, terms []int64) {
	state := scramble(scramble(p.Seed) + uint64(element))
	random := func() uint64 {
		state += golden
		return scramble(state)
	}
	ranks, limit, eitherSign := int64(p.Ranks), f.limit(), f.signed && p.Op != "avg"
	// Where the type is too narrow for all to take part, a run of ranks does, which moves from element to element.
	some := func(count, least, most, neutral int64) {
		rank := int64(random() % uint64(ranks))
		for i := range ranks {
			term := neutral
			if i < count {
				drawn := random()
				scaled, _ := bits.Mul64(drawn, uint64(most-least+1)) // far cheaper than a remainder
				term = least + int64(scaled)
				if eitherSign && drawn%2 == 1 {
					term = -term
				}
			}
			terms[rank], rank = term, rank+1
			if rank == ranks {
				rank = 0
			}
		}
	}
	switch {
	case p.Op == "prod":
		count := min(ranks, int64(math.Log(float64(limit))/math.Log(3.001)))
		some(count, 2, max(3, int64(math.Pow(float64(limit), 1/float64(count))*0.999)), 1)
	case p.Op == "avg" && 4*ranks <= limit:
		some(ranks, 1, limit/ranks-1, 0)
		terms[element%p.Ranks] += ranks - p.reduce(f, terms)%ranks // so that the division is exact too
	case p.Op == "mulsum":
		count := min(ranks, max(2, limit/8))
		some(count, 1, limit/2/count, 0)
	case p.Op == "sum" || p.Op == "avg":
		count := min(ranks, limit/4)
		some(count, 1, limit/count, 0)
	case f.precision > 0:
		some(ranks, 0, limit, 0)
	default: // integers are compared over their whole range
		for rank := range terms {
			terms[rank] = int64(random() >> (64 - f.width()))
			if f.signed {
				terms[rank] = int64(random()) >> (64 - f.width())
			}
		}
	}
}

// reduce leaves an average undivided.
func (p Problem) reduce(f format, terms []int64) int64 {
	compare := cmp.Compare[int64]
	if !f.signed {
		compare = func(a, b int64) int { return cmp.Compare(uint64(a), uint64(b)) }
	}
	switch p.Op {
	case "min":
		return slices.MinFunc(terms, compare)
	case "max":
		return slices.MaxFunc(terms, compare)
	}
	result, multiplies := terms[0], p.Op == "prod"
	for i, term := range terms[1:] {
		if multiplies {
			result *= term
		} else if odd := i%2 == 0; odd && p.Op == "mulsum" { // odd ranks multiply by 2, and even ones by 1
			result += 2 * term
		} else {
			result += term
		}
	}
	return result
}

// repeating is part of an array, each of whose elements follows from the terms at its place.
func (p Problem) repeating(offset, bytes int, element func(format, []int64) uint64) segment {
	f, terms := formats[p.Type], make([]int64, p.Ranks)
	tile := make([]byte, 0, min(p.period()*f.bytes, bytes)+8)
	for i := range min(p.period(), bytes/f.bytes) {
		p.draw(f, (offset/f.bytes+i)%p.period(), terms)
		tile = f.append(tile, element(f, terms))
	}
	return segment{bytes, func(into []byte, at int) {
		for done := 0; done < len(into); {
			done += copy(into[done:], tile[(at+done)%len(tile):])
		}
	}}
}

func (p Problem) terms(rank, bytes int) segment {
	return p.repeating(0, bytes, func(f format, terms []int64) uint64 { return f.quotient(terms[rank], 1) })
}

func (p Problem) results(offset, bytes int) segment {
	divisor := int64(1)
	if p.Op == "avg" {
		divisor = int64(p.Ranks)
	}
	return p.repeating(offset, bytes, func(f format, terms []int64) uint64 { return f.quotient(p.reduce(f, terms), divisor) })
}
