package tcp_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/transport/internal/tcp"
)

func run(t *testing.T, ranks int, config gin.Config, body func(*transporttest.Rank, *tcp.Endpoint) error) {
	subject := transporttest.Subject{Ranks: ranks, Timeout: 10 * time.Second,
		Open: func(job fabric.Job) (fabric.Domain, error) { return tcp.Open(job, "") }}
	err := subject.Run(config, func(r *transporttest.Rank) error {
		return body(r, tcp.FirstEndpoint((*fabric.Handle)(r.Domain).Domain()))
	})
	if err != nil {
		t.Error(err)
	}
}

func TestABatchIsOneWriteAndLargePayloadsAreNotCopied(t *testing.T) {
	var watched atomic.Int64
	var writes [][]unix.Iovec
	send := *tcp.Transmit
	defer func() { *tcp.Transmit = send }()
	*tcp.Transmit = func(fd int, vectors []unix.Iovec) (int, error) {
		if int64(fd) == watched.Load() {
			writes = append(writes, slices.Clone(vectors))
		}
		return send(fd, vectors)
	}
	run(t, 2, gin.Config{}, func(r *transporttest.Rank, e *tcp.Endpoint) error {
		window, err := r.Comm.Allocate(1 << 16)
		if err = cmp.Or(err, r.Barrier()); err != nil || r.Comm.Rank() == 1 {
			return err
		}
		watched.Store(int64(e.Socket(1)))
		defer watched.Store(0)
		op := gin.Op{Peer: 1, Remote: window.At(0), Local: window.At(4096), Bytes: 8, Flags: gin.Aggregate}
		signal := gin.Op{Peer: 1, Signal: gin.Inc(window.At(64)), Flags: gin.Aggregate}
		for range 100 {
			if err := errors.Join(r.Put(&op), r.Get(&op), r.Signal(&signal)); err != nil || len(writes) > 0 {
				return errors.Join(err, errors.New("a held post was written"))
			}
		}
		op.Bytes, op.Flags = 4096, 0
		if err := r.Put(&op); err != nil {
			return err
		}
		if len(writes) != 1 || len(writes[0]) != 2 || writes[0][0].Len != 301*tcp.HeaderBytes+100*8 ||
			writes[0][1].Base != unsafe.SliceData(window.Bytes()[4096:]) {
			return fmt.Errorf("wrote %v", writes)
		}
		return r.Flush()
	})
}

func TestOnlyPeersInUseAreConnectedAndEachOnce(t *testing.T) {
	run(t, 6, gin.Config{Signals: 1}, func(r *transporttest.Rank, e *tcp.Endpoint) error {
		if _, err := r.Comm.AllGather(nil); err != nil || e.Connections() != 0 {
			return errors.Join(err, errors.New("connected before sending"))
		}
		_, _ = r.Job.AllGather(nil)
		// Partners call each other at the same moment.
		err := cmp.Or(r.Signal(&gin.Op{Peer: r.Comm.Rank() ^ 1, Signal: gin.Inc(r.SignalAt(0))}), r.WaitSignal(r.SignalAt(0), 1), r.Flush())
		if _, err2 := r.Comm.AllGather(nil); err != nil || err2 != nil || e.Connections() != 1 {
			return errors.Join(err, err2, fmt.Errorf("%d connections", e.Connections()))
		}
		_, err = r.Job.AllGather(nil)
		return err
	})
}

func TestAReceiverThatDoesNotReadHoldsUpTheSender(t *testing.T) {
	const piece, pieces = 1 << 20, 200 // far beyond the kernel's buffers
	run(t, 2, gin.Config{Counters: 1}, func(r *transporttest.Rank, _ *tcp.Endpoint) error {
		window, err := r.Comm.Allocate(piece)
		if err = cmp.Or(err, r.Barrier()); err != nil {
			return err
		}
		op, completed := gin.Op{Peer: 1, Remote: window.At(0), Local: window.At(0), Bytes: piece, Counter: r.Counter(0)}, uint64(0)
		for i := 0; r.Comm.Rank() == 0 && i < pieces && err == nil; i++ {
			err = r.Put(&op)
			completed, _ = r.Counter(0).Read()
		}
		if completed > pieces/2 {
			t.Errorf("%d MiB completed while the receiver was away", completed)
		}
		_, err2 := r.Job.AllGather(nil) // which, unlike gin's, does not poll
		return errors.Join(err, err2)
	})
}

func TestStrangersNeitherStallNorEndTheJob(t *testing.T) {
	run(t, 2, gin.Config{}, func(r *transporttest.Rank, e *tcp.Endpoint) error {
		window, err := r.Comm.Allocate(64)
		if err != nil {
			return err
		}
		forged := tcp.PutHeader(2, 8)
		for _, said := range [][]byte{nil, {1}, bytes.Repeat(append(forged, "stranger"...), 50)} {
			conn, err := net.Dial("tcp", e.Locate(r.Next))
			if err != nil {
				return err
			}
			t.Cleanup(func() { _ = conn.Close() })
			_, _ = conn.Write(said)
		}
		for range 100 {
			err = cmp.Or(err, r.Barrier())
		}
		if !bytes.Equal(window.Bytes(), make([]byte, 64)) {
			t.Errorf("a stranger wrote %q", window.Bytes())
		}
		return err
	})
}
