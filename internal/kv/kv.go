// Package kv is ginbench kv: the transfer of a request's paged KV cache from one rank to another. It uses only the
// public packages, as a benchmark outside this module would.
package kv

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/bench"
)

const (
	maxTokens     = 1 << 24
	maxPages      = 1 << 20 // of all requests in flight
	maxCacheBytes = 1 << 46
)

var elementBytes = map[string]int{"bfloat16": 2, "half": 2, "f8e4m3": 1, "float": 4}

type options struct {
	layers, heads, headDim, inFlight, adjacent, seed number
	tokens, pageTokens                               numbers
	datatype, op, layout                             choice
	merge                                            bool
}

// Benchmark has the shape of Llama 3 8B unless its flags say otherwise.
func Benchmark() bench.Benchmark {
	o := &options{layers: number{32, 1, 1 << 16}, heads: number{8, 1, 1 << 16}, headDim: number{128, 1, 1 << 16},
		inFlight: number{1, 1, 1 << 10}, adjacent: number{1, 1, maxPages}, seed: number{0, 0, 1<<63 - 1},
		tokens: numbers{64, 256}, pageTokens: numbers{16}, datatype: choice{"bfloat16", slices.Sorted(maps.Keys(elementBytes))},
		op: choice{"put", []string{"put", "get"}}, layout: choice{"layer", []string{"layer", "page"}}}
	flags := flag.NewFlagSet("kv", flag.ContinueOnError)
	flags.Var(&o.layers, "layers", "layers of the model")
	flags.Var(&o.heads, "kv_heads", "KV heads on one rank, after tensor parallelism has divided them")
	flags.Var(&o.headDim, "head_dim", "elements in a head")
	flags.Var(&o.datatype, "datatype", "type of an element: "+strings.Join(o.datatype.words, ", "))
	flags.Var(&o.tokens, "tokens", "tokens of a request: a number, a list such as 512,8192, or a range that doubles, such as 64:4096")
	flags.Var(&o.pageTokens, "page_tokens", "tokens in a page: a number, a list or a range")
	flags.Var(&o.op, "gin_op", "put to push the cache, or get to pull it")
	flags.Var(&o.layout, "layout", "what is contiguous in memory: layer (one layer's K or V of a page), or page (the whole page)")
	flags.Var(&o.inFlight, "in_flight", "requests that are posted together")
	flags.Var(&o.adjacent, "adjacent", "pages that lie side by side in both caches")
	flags.BoolVar(&o.merge, "merge", true, "send adjacent pieces as one message; =false sends each separately")
	flags.Var(&o.seed, "seed", "seed of the page tables")
	return bench.Benchmark{Name: "kv", Summary: "Time to move a paged KV cache between pairs of ranks, compared with a contiguous cache.",
		Examples: []string{"--layers 80 --tokens 512:8192", "--kv_heads 1 --page_tokens 16:128 --gin_op get", "--np 8 --transport verbs --in_flight 4"},
		Flags:    flags, GPUMemory: true, Cases: o.cases}
}

func (o *options) cases(job bench.Job) (all []bench.Case, err error) {
	if job.Ranks%2 != 0 {
		return nil, fmt.Errorf("kv runs between pairs of ranks, and the job has %d", job.Ranks)
	}
	for _, pageTokens := range o.pageTokens {
		previous := 0
		for _, tokens := range o.tokens {
			pages := (tokens + pageTokens - 1) / pageTokens // a page goes whole, however full it is
			if pages == previous {
				continue
			}
			previous = pages
			c, err := o.cache(pageTokens, pages)
			if err != nil {
				return nil, fmt.Errorf("%d tokens in pages of %d: %w", tokens, pageTokens, err)
			}
			for _, t := range []transfer{c.paged(o.adjacent.value, o.merge, uint64(o.seed.value)), c.contiguous()} {
				t.pull = o.op.word == "get"
				all = append(all, bench.Case{Op: o.op.word, Variant: t.name, Settings: o.settings(pageTokens, c.pieceBytes),
					Bytes: c.bytes() / spread, Count: pages * pageTokens, Messages: t.messages(), WindowBytes: c.bytes(), Tail: true, Run: t.run, Check: t.check})
			}
		}
	}
	return all, nil
}

func (o *options) cache(pageTokens, pages int) (cache, error) {
	c := cache{planes: 2 * o.layers.value, requests: o.inFlight.value, pages: pages}
	if pages*c.requests > maxPages {
		return c, fmt.Errorf("the requests have %d pages, and the most is %d", pages*c.requests, maxPages)
	}
	size := 1
	for _, factor := range []int{pageTokens, o.heads.value, o.headDim.value, elementBytes[o.datatype.word], c.planes, c.poolPages()} {
		if size > maxCacheBytes/factor {
			return c, errors.New("the cache would be larger than 64 TiB")
		}
		size *= factor
	}
	if o.layout.word == "page" {
		c.planes = 1
	}
	c.pieceBytes = size / c.planes / c.poolPages()
	return c, nil
}

// settings are part of a row's key, so their words must not change.
func (o *options) settings(pageTokens, pieceBytes int) string {
	text := fmt.Sprintf("layers %d, heads %d of %d %s, page %d, pieces of %d bytes", o.layers.value, o.heads.value, o.headDim.value, o.datatype.word, pageTokens, pieceBytes)
	if o.adjacent.value > 1 {
		text += fmt.Sprintf(", %d adjacent", o.adjacent.value)
	}
	if !o.merge {
		text += ", not merged"
	}
	if o.inFlight.value > 1 {
		text += fmt.Sprintf(", %d in flight", o.inFlight.value)
	}
	if o.seed.value != 0 {
		text += fmt.Sprintf(", seed %d", o.seed.value)
	}
	return text
}
