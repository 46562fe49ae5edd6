package control

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/testing/needs"
)

const ranksOnAHost = 8

// scope says which ranks send the same part.
type scope func(rank int) (value int, speaks bool)

func allAlike(int) (int, bool)       { return 0, true }
func byHost(rank int) (int, bool)    { return rank / ranksOnAHost, true }
func byRank(rank int) (int, bool)    { return rank, true }
func fewKinds(rank int) (int, bool)  { return rank % 256, true }
func onlyFirst(rank int) (int, bool) { return 0, rank == 0 }

type exchange struct {
	what  string
	kind  kind
	scope scope
	bytes int
}

// startUp is what all_reduce exchanges up to its first row and at its end, on shm within hosts of 128
// CPUs and tcp between them.
func startUp(size int) []exchange {
	agreement := exchange{"agreement", allGather, allAlike, 1}
	window := []exchange{{"window size", allGather, allAlike, 8}, agreement}
	all := []exchange{
		{"introduction", gather, byHost, 150}, {"mistake", allGather, onlyFirst, 2},
		{"socket nonce", allGather, onlyFirst, 27}, {"kernel", allGather, byHost, 9}, {"neighbours", allGather, byHost, 5},
		agreement, agreement, agreement, agreement, // on the network
		agreement, {"interfaces", gather, byHost, 500}, {"subnet", allGather, onlyFirst, 120}, {"tcp address", allGather, byRank, 21},
		{"whereabouts", gather, byRank, 4800}, {"places", allGather, onlyFirst, 110*ranksOnAHost + 2*size},
		{"configuration", allGather, allAlike, 150}, agreement, agreement, // and the endpoint
		{"page size", allGather, allAlike, 40}, {"free memory", allGather, fewKinds, 8}, agreement, agreement, // and the arena
	}
	for range 3 {
		all = append(all, window...)
	}
	return append(all, exchange{"tally", gather, byRank, 400}, agreement)
}

func (e exchange) part(rank int) []byte {
	value, speaks := e.scope(rank)
	if !speaks {
		return nil
	}
	part := make([]byte, e.bytes)
	copy(part, []byte{byte(value), byte(value >> 8), byte(value >> 16)})
	return part
}

func hostOf(rank int) string { return fmt.Sprintf("node-%04d", rank/ranksOnAHost) }

// simulate runs each rank as a goroutine with a real client of a real hub, and returns their errors.
func simulate(t *testing.T, size int, life func(rank int, c *Client) error) []error {
	const timeout = time.Minute
	needs.Component(t, "descriptors", sys.CheckDescriptors(2*size))
	hub, err := Listen([]byte(rand.Text()), size, false, timeout, func(err error) { t.Error(err) })
	if err != nil {
		t.Fatal(err)
	}
	outcomes, clients := make([]error, size), make([]*Client, size)
	var ranks sync.WaitGroup
	for rank := range size {
		ranks.Go(func() {
			c, err := Dial(t.Context(), hub.Endpoint, Member{Rank: rank, Host: hostOf(rank), PID: rank}, timeout)
			clients[rank] = c
			if err == nil {
				err = c.AwaitMembers()
			}
			if err == nil {
				err = life(rank, c)
			}
			outcomes[rank] = err
		})
	}
	ranks.Wait()
	hub.Close()
	for _, c := range clients {
		if c != nil {
			c.link.close()
			<-c.link.closed
		}
	}
	return outcomes
}

func bytesWritten(t *testing.T) (written int) {
	text, err := os.ReadFile("/proc/self/io")
	if err == nil {
		_, err = fmt.Sscanf(string(text), "rchar: %d\nwchar: %d", new(int), &written)
	}
	needs.Component(t, "procio", err)
	return written
}

func simulatedSizes() []int {
	if !testing.Short() {
		return []int{8, 80, 512, 4096}
	}
	return []int{8, 80, 512}
}

func TestStartUpTrafficIsAFewBytesForEachPeer(t *testing.T) {
	for _, size := range simulatedSizes() {
		exchanges, began, before := startUp(size), time.Now(), bytesWritten(t)
		outcomes := simulate(t, size, func(rank int, c *Client) error {
			peer := (rank + size/2) % size
			for _, e := range exchanges {
				parts, err := c.exchange(e.kind, e.part(rank))
				switch {
				case err != nil:
					return err
				case e.kind == gather && rank != 0 && parts == nil:
				case len(parts) != size || !bytes.Equal(parts[peer], e.part(peer)) || c.Host(peer) != hostOf(peer):
					return c.Abort(fmt.Errorf("wrong %s of rank %d", e.what, peer))
				}
			}
			return c.Leave(func() time.Duration { return 0 })
		})
		if err := cmp.Or(outcomes...); err != nil {
			t.Fatal(err)
		}
		each := (bytesWritten(t) - before) / size
		t.Logf("%d ranks, %d exchanges: %d bytes a rank, %d through the hub, %v", size, len(exchanges), each, each*size, time.Since(began))
		if most := 16<<10 + 45*size; each > most {
			t.Errorf("%d ranks: %d bytes a rank, want at most %d", size, each, most)
		}
	}
}

func TestOneLostRankOfManyIsNamedAlone(t *testing.T) {
	sizes := simulatedSizes()
	size := sizes[len(sizes)-1]
	lost := size - 3
	outcomes := simulate(t, size, func(rank int, c *Client) error {
		_, err := c.AllGather(nil)
		if rank == lost {
			c.link.close()
		} else if err == nil {
			_, err = c.AllGather(nil)
		}
		return err
	})
	for rank, err := range outcomes {
		if rank != lost && (err == nil || !strings.HasPrefix(err.Error(), Member{Rank: lost, Host: hostOf(lost), PID: lost}.String()+" died")) {
			t.Fatalf("rank %d: %v", rank, err)
		}
	}
}
