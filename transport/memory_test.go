package transport_test

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ginbench/ginbench/internal/bench/check"
	"github.com/ginbench/ginbench/internal/bench/memdomain"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
)

func TestMemoryConformsOnEveryTransport(t *testing.T) {
	skipped := map[string]string{"shm direct": "", "tcp": "pointer", "ofi tcp": "lazy pointer", "ofi sockets": "lazy pointer",
		"ofi shm": "lazy pointer invalidate", "ucx tcp": "pointer invalidate", "ucx sm": "invalidate", "verbs": "lazy pointer"}
	onEveryPath(t, func(t *testing.T, p path) {
		want, listed := skipped[p.name]
		if !listed {
			return
		}
		var got []string
		for _, result := range conform(t, p, max(2, p.ranks[0]), check.Memory(memdomain.Host)) {
			if result.Outcome != results.Pass {
				got = append(got, strings.TrimPrefix(result.Name, "memory/host/"))
				t.Log(result.Name, result.Reason)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q did not pass, want %q", got, want)
		}
	})
}

// broken is a real transport with one flaw in its memory.
type broken struct {
	fabric.Domain
	fabric.Registrar
	flaw  string
	frees *atomic.Int64
	cache map[*byte][]byte
}

type brokenPin struct {
	fabric.Pinned
	close    func() error
	prefetch error
}

func (p brokenPin) Close() error            { return p.close() }
func (p brokenPin) Prefetch(int, int) error { return p.prefetch }

func (b broken) AllocateMappable(size int) (fabric.Buffer, func() error, error) {
	buffer, free, err := b.Registrar.AllocateMappable(size)
	if b.flaw == "allocates short" && err == nil {
		buffer.Bytes = buffer.Bytes[:max(1, size-1)]
	}
	return buffer, func() error { b.frees.Add(1); return free() }, err
}

func (b broken) Pin(id fabric.WindowID, buffer fabric.Buffer, lazily bool) (fabric.Pinned, error) {
	switch first := &buffer.Bytes[0]; {
	case b.flaw == "ignores offsets":
		buffer.Offset = 0
	case b.flaw == "never pins lazily" && lazily:
		buffer.Bytes = make([]byte, len(buffer.Bytes))
	case b.flaw == "keeps the child's page" && buffer.File == nil:
		if b.cache[first] == nil {
			b.cache[first] = slices.Clone(buffer.Bytes)
		}
		buffer.Bytes = b.cache[first]
	}
	pinned, err := b.Registrar.Pin(id, buffer, lazily)
	p, frees := brokenPin{Pinned: pinned}, b.frees.Load()
	p.close = func() error {
		switch {
		case b.flaw == "never revokes":
			return nil
		case b.flaw == "drops pages":
			clear(buffer.Bytes)
		case b.flaw == "loses track on any free" && b.frees.Load() > frees:
			return fabric.ErrRevoked
		}
		return pinned.Close()
	}
	if b.flaw == "claims to take advice" {
		p.prefetch = fabric.Unsupported("no advice")
	}
	return p, err
}

func TestEveryMemoryCheckHasAFlawThatFailsIt(t *testing.T) {
	overTCP := alone(overTCP(""))
	flaws := map[string]path{
		"sizes": {name: "ignores offsets", open: overShm}, "contents": {name: "drops pages", open: overTCP},
		"lazy": {name: "never pins lazily", open: overTCP}, "pointer": {name: "ignores offsets", open: overShm},
		"query": {name: "allocates short", open: overShm}, "threads": {name: "loses track on any free", open: overShm},
		"invalidate": {name: "never revokes", open: overTCP}, "arguments": {name: "claims to take advice", open: overShm},
		"fork": {name: "keeps the child's page", open: overTCP},
	}
	for _, c := range check.Memory(memdomain.Host) {
		flaw := flaws[strings.TrimPrefix(c.Name, "memory/host/")]
		p := path{open: func(job fabric.Job) (fabric.Domain, error) {
			domain, err := flaw.open(job)
			registrar, _ := domain.(fabric.Registrar)
			return broken{domain, registrar, flaw.name, new(atomic.Int64), map[*byte][]byte{}}, err
		}}
		if result := conform(t, p, 2, []check.Check{c})[0]; result.Outcome != results.Fail {
			t.Errorf("a transport that %s: %+v", flaw.name, result)
		}
	}
}
