package gin_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// spy sits at the point of submission. It takes each batch whole and passes it on as the fake allows.
type spy struct {
	fabric.Endpoint
	batches [][]fabric.Op
	backlog []fabric.Op
}

type spiedDomain struct {
	fabric.Domain
	spy *spy
}

func (d spiedDomain) Endpoint(depth int) (endpoint fabric.Endpoint, err error) {
	d.spy.Endpoint, err = d.Domain.Endpoint(depth)
	return d.spy, err
}

func (s *spy) Post(ops []fabric.Op) (int, error) {
	s.batches, s.backlog = append(s.batches, slices.Clone(ops)), append(s.backlog, ops...)
	return len(ops), nil
}

func (s *spy) Poll() (fabric.Progress, error) {
	accepted, err := s.Endpoint.Post(s.backlog)
	s.backlog = s.backlog[accepted:]
	if err != nil {
		return fabric.Progress{}, err
	}
	return s.Endpoint.Poll()
}

// offsets lists each batch by the remote offsets of its operations into a window, which starts a page.
func (s *spy) offsets() string {
	var all [][]int
	for _, batch := range s.batches {
		var offsets []int
		for _, op := range batch {
			offsets = append(offsets, op.Offset%os.Getpagesize())
		}
		all = append(all, offsets)
	}
	return fmt.Sprint(all)
}

func TestWhatRingsTheDoorbell(t *testing.T) {
	const depth = 4
	type post func(offset int, flags gin.Flags) error
	refused := func(err, wanted error) error {
		if !errors.Is(err, wanted) {
			return fmt.Errorf("got %w, want %w", err, wanted)
		}
		return nil
	}
	// Each case follows three held posts, at offsets 0, 8 and 16.
	cases := map[string]struct {
		act  func(r *transporttest.Rank, post post) error
		want string
	}{
		"a post without the flag": {func(_ *transporttest.Rank, post post) error { return post(24, 0) }, "[[0 8 16 24]]"},
		"a failed post": {func(_ *transporttest.Rank, post post) error {
			return refused(post(4096, gin.Aggregate), gin.ErrOutOfBounds)
		}, "[[0 8 16]]"},
		"a full queue": {func(_ *transporttest.Rank, post post) error {
			return errors.Join(post(24, gin.Aggregate), post(32, gin.Aggregate))
		}, "[[0 8 16 24]]"},
		"an overrun": {func(_ *transporttest.Rank, post post) error {
			return errors.Join(post(24, gin.Aggregate), refused(post(32, gin.Aggregate|gin.SkipCredit), gin.ErrOverrun))
		}, "[[0 8 16 24]]"},
		"a flush":                       {func(r *transporttest.Rank, _ post) error { return r.Flush() }, "[[0 8 16]]"},
		"a wait that is already met":    {func(r *transporttest.Rank, _ post) error { return r.WaitSignal(r.SignalAt(0), 0) }, "[[0 8 16]]"},
		"a wait for a value":            {func(r *transporttest.Rank, _ post) error { return r.WaitValue(r.SignalAt(0), 0) }, "[[0 8 16]]"},
		"a wait for a counter":          {func(r *transporttest.Rank, _ post) error { return r.Counter(0).Wait(0) }, "[[0 8 16]]"},
		"nothing else, such as a reset": {func(r *transporttest.Rank, _ post) error { return r.ResetSignal(r.SignalAt(0)) }, "[]"},
		"a read of a signal": {func(r *transporttest.Rank, _ post) error {
			_, err := r.ReadSignal(r.SignalAt(0))
			return err
		}, "[[0 8 16]]"},
	}
	for kind, method := range map[string]func(*gin.Context, *gin.Op) error{
		"put": (*gin.Context).Put, "get": (*gin.Context).Get, "signal": (*gin.Context).Signal,
	} {
		for name, c := range cases {
			t.Run(kind+"/"+name, func(t *testing.T) {
				watcher := &spy{}
				subject := transporttest.Subject{Ranks: 1, Timeout: 10 * time.Second, Open: func(job fabric.Job) (fabric.Domain, error) {
					domain, err := new(transporttest.Fake).Open(job)
					return spiedDomain{domain, watcher}, err
				}}
				err := subject.Run(gin.Config{Signals: 1, Counters: 1, QueueDepth: depth}, func(r *transporttest.Rank) error {
					window, err := r.Comm.Allocate(128)
					if err != nil {
						return err
					}
					post := func(offset int, flags gin.Flags) error {
						op := gin.Op{Remote: window.At(offset), Local: window.At(64 + offset), Bytes: 8, Flags: flags}
						if kind == "signal" {
							op.Signal = gin.Inc(op.Remote)
						}
						return method(r.Context, &op)
					}
					for offset := 0; offset <= 16; offset += 8 {
						if err := post(offset, gin.Aggregate); err != nil || len(watcher.batches) > 0 {
							return errors.Join(err, fmt.Errorf("a held post submitted %s", watcher.offsets()))
						}
					}
					err = c.act(r, post)
					if got := watcher.offsets(); got != c.want || r.Traffic().Doorbells != uint64(len(watcher.batches)) {
						t.Errorf("submitted %s with %+v, want %s", got, r.Traffic(), c.want)
					}
					return err
				})
				if err != nil {
					t.Error(err)
				}
			})
		}
	}
}
