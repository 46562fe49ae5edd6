package tcp

import (
	"encoding/binary"

	"golang.org/x/sys/unix"

	"github.com/ginbench/ginbench/internal/transport/fabric"
)

const (
	// A payload up to this size is copied next to its header, which is cheaper than a vector of its own.
	inlineBytes = 256
	// So is a lone one, with or without a signal, up to this size: one vector makes for a cheaper system call.
	loneInlineBytes = 8 << 10
	maxVectors      = 1024 // IOV_MAX
	batchBytes      = 256 << 10
	// A write ends with a payload this long. With its signal sent apart, a transfer on loopback is a tenth
	// to a fifth faster under BBR, and no slower under CUBIC.
	longPayload = 1 << 20
)

type frame struct {
	header
	payload  []byte // in its window; nil for a put of value
	value    uint64
	ticket   fabric.Ticket
	ticketed bool // the operation is complete once the frame is in the socket
	bare     bool // its header has gone ahead
	ahead    bool // it is such a header
}

func (f *frame) wireBytes() uint64 {
	switch {
	case f.ahead:
		return headerBytes
	case f.bare:
		return f.payloadBytes()
	}
	return headerBytes + f.payloadBytes()
}

// outbox holds what the kernel has not taken yet. It takes nothing from the sender's windows
// beforehand, so a slow receiver holds up completions, and through them credits.
type outbox struct {
	frames fifo[frame]
	sent   uint64 // bytes of the first frame
	// The last frames, if they are a run of replies that can still grow:
	replies, replyBytes int
}

// batch is the argument of one system call.
type batch struct {
	bytes   []byte
	vectors []unix.Iovec
	total   int
}

// gather fills the batch from the frames, leaving out the first skip bytes.
func (b *batch) gather(frames []frame, skip uint64) {
	if b.bytes == nil {
		b.bytes, b.vectors = make([]byte, 0, batchBytes), make([]unix.Iovec, 0, maxVectors)
	}
	b.bytes, b.vectors, b.total = b.bytes[:0], b.vectors[:0], 0
	add := func(part []byte) {
		dropped := min(skip, uint64(len(part)))
		skip, part = skip-dropped, part[dropped:]
		if len(part) > 0 {
			b.vectors, b.total = append(b.vectors, vectorOf(part)), b.total+len(part)
		}
	}
	start, inline := 0, inlineBytes
	if len(frames) <= 2 {
		inline = loneInlineBytes
	}
	for i := range frames {
		if len(b.bytes)+headerBytes+inline > cap(b.bytes) || len(b.vectors)+3 > cap(b.vectors) || frames[i].ahead && b.total >= turnBytes {
			break
		}
		f := &frames[i]
		if !f.bare {
			b.bytes = f.appendTo(b.bytes)
		}
		switch {
		case f.ahead:
		case len(f.payload) > inline:
			add(b.bytes[start:])
			add(f.payload)
			start = len(b.bytes)
			if len(f.payload) >= longPayload {
				return
			}
		case f.payload != nil:
			b.bytes = append(b.bytes, f.payload...)
		default:
			b.bytes = binary.LittleEndian.AppendUint64(b.bytes, f.value)[:len(b.bytes)+int(f.payloadBytes())]
		}
	}
	add(b.bytes[start:])
}

func (e *endpoint) write(l *link) error {
	l.replies, l.replyBytes = 0, 0
	if l.blocked && !writable(l.fd) {
		return nil
	}
	for l.blocked = false; l.frames.len() > 0 && !l.blocked; {
		e.batch.gather(l.frames.all(), l.sent)
		written, err := transmit(l.fd, e.batch.vectors)
		if err != nil {
			return err
		}
		l.blocked, e.moved = written < e.batch.total, e.moved || written > 0
		for l.sent += uint64(written); l.frames.len() > 0; l.frames.pop() {
			f := l.frames.first()
			size := f.wireBytes()
			if l.sent < size {
				break
			}
			l.sent -= size
			if f.ticketed {
				e.completions.Close(f.ticket)
			}
		}
		if written >= turnBytes && l.frames.len() > 0 && l.frames.first().ahead {
			break
		}
	}
	return nil
}

// fifo is a queue that stops allocating once it has reached its largest length.
type fifo[Item any] struct {
	items []Item
	head  int
}

func (q *fifo[Item]) len() int     { return len(q.items) - q.head }
func (q *fifo[Item]) all() []Item  { return q.items[q.head:] }
func (q *fifo[Item]) first() *Item { return &q.items[q.head] }

func (q *fifo[Item]) push(item Item) {
	if len(q.items) == cap(q.items) && q.head >= q.len() {
		q.items, q.head = q.items[:copy(q.items, q.all())], 0
	}
	q.items = append(q.items, item)
}

func (q *fifo[Item]) pop() {
	q.head++
	if q.head == len(q.items) {
		q.items, q.head = q.items[:0], 0
	}
}
