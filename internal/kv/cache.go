package kv

import (
	"math/rand/v2"
	"slices"
)

// spread is how many times larger a cache is than the requests in it.
const spread = 2

// cache is the layout of the window on both sides: a plane for each layer's K and for its V, each with a piece for
// every page of the pool. As in vLLM, a request has one page table for all planes.
type cache struct {
	planes, pieceBytes int
	requests, pages    int // of each request
}

func (c cache) poolPages() int  { return spread * c.requests * c.pages }
func (c cache) planeBytes() int { return c.poolPages() * c.pieceBytes }
func (c cache) bytes() int      { return c.planes * c.planeBytes() }

// span is what one operation moves, by its offsets in a plane.
type span struct{ source, target, bytes int }

func (c cache) paged(adjacent int, merge bool, seed uint64) transfer {
	random := rand.New(rand.NewPCG(seed, 0))
	sources, targets := c.pageTable(adjacent, random), c.pageTable(adjacent, random)
	t := transfer{name: "paged", planes: c.planes, planeBytes: c.planeBytes()}
	for request := range c.requests {
		var spans []span
		for page := request * c.pages; page < (request+1)*c.pages; page++ {
			next := span{sources[page] * c.pieceBytes, targets[page] * c.pieceBytes, c.pieceBytes}
			if last := len(spans) - 1; merge && last >= 0 && spans[last].source+spans[last].bytes == next.source && spans[last].target+spans[last].bytes == next.target {
				spans[last].bytes += next.bytes
			} else {
				spans = append(spans, next)
			}
		}
		t.requests = append(t.requests, spans)
	}
	return t
}

// pageTable gives the requests their pages from the pool, so many side by side at a time.
func (c cache) pageTable(adjacent int, random *rand.Rand) (table []int) {
	needed := c.requests * c.pages
	adjacent = min(adjacent, needed)
	for _, block := range random.Perm(c.poolPages() / adjacent) {
		for page := range adjacent {
			table = append(table, block*adjacent+page)
		}
	}
	return slices.Clip(table[:needed])
}

// contiguous moves the same number of bytes within the same window, with one operation for each request.
func (c cache) contiguous() transfer {
	t, bytes := transfer{name: "contiguous", planes: 1, planeBytes: c.bytes()}, c.planes*c.pages*c.pieceBytes
	for request := range c.requests {
		t.requests = append(t.requests, []span{{request * bytes, request * bytes, bytes}})
	}
	return t
}
