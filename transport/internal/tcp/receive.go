package tcp

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

const (
	// One read takes a whole batch of small frames into a buffer of this size. A payload that runs
	// past it goes from the socket straight into its window.
	receiveBuffer = 8 << 10
	// No sender's queue is deep enough to have more gets outstanding.
	maxQueuedFrames = 1 << 18
)

type pendingGet struct {
	into   span
	ticket fabric.Ticket
}

// inbox is the state of the stream from one peer.
type inbox struct {
	buffer   []byte
	buffered int        // bytes of a header that has not all come
	payload  span       // what is still to come of the current frame
	early    fifo[span] // the payloads that follow it without a header
	isReply  bool
	large    bool // the latest payload was, so the next probably is
	gets     fifo[pendingGet]
}

func (e *endpoint) read(l *link) (err error) {
	if l.payload.length > 0 && l.early.len() > 0 {
		return e.readRun(l)
	}
	var direct []byte
	room := l.buffer[l.buffered:]
	if l.payload.length > 0 {
		if direct, err = l.payload.in(&e.regions); err != nil {
			return err
		}
		if l.large { // stop after the next header, so that its payload is not buffered either
			room = room[:headerBytes]
		}
	}
	count, err := fetch(l.fd, direct, room)
	if count == 0 {
		return err
	}
	e.moved = true
	if landed := min(count, len(direct)); landed > 0 {
		e.advance(l, landed)
		count -= landed
	}
	return e.consume(l, l.buffer[:l.buffered+count])
}

// consume applies what has come, and keeps the start of a header for next time.
func (e *endpoint) consume(l *link, bytes []byte) error {
	for {
		switch {
		case l.payload.length > 0 && len(bytes) > 0:
			target, err := l.payload.in(&e.regions)
			if err != nil {
				return err
			}
			landed := copy(target, bytes)
			e.advance(l, landed)
			bytes = bytes[landed:]
		case l.payload.length == 0 && len(bytes) >= headerBytes:
			if err := e.begin(l, parseHeader(bytes)); err != nil {
				return err
			}
			bytes = bytes[headerBytes:]
		default:
			l.buffered = copy(l.buffer, bytes)
			return nil
		}
	}
}

func (e *endpoint) advance(l *link, landed int) {
	l.payload.offset += uint64(landed)
	l.payload.length -= uint64(landed)
	if l.payload.length == 0 && l.isReply {
		e.completions.Close(l.gets.first().ticket)
		l.gets.pop()
	}
	if l.payload.length == 0 && l.early.len() > 0 {
		l.payload = *l.early.first()
		l.early.pop()
	}
}

// begin checks a frame against the windows before any of it takes effect.
func (e *endpoint) begin(l *link, h header) error {
	target := span{h.window, h.offset, h.amount}
	switch h.kind {
	case framePut, frameEarlyPut, frameGet:
	case frameAdd:
		target.length = 8
		if h.offset%8 != 0 {
			return fmt.Errorf("a signal at offset %d, which is not aligned", h.offset)
		}
	case frameReply:
		if l.gets.len() == 0 || l.gets.first().into.length != h.amount {
			return errors.New("a reply that answers no get")
		}
		target = l.gets.first().into
	default:
		return fmt.Errorf("a frame of unknown kind %d", h.kind)
	}
	memory, err := target.in(&e.regions)
	switch {
	case err != nil:
		return err
	case h.kind == frameEarlyPut || l.early.len() > 0:
		return e.announce(l, h.kind, target)
	case h.kind == frameAdd:
		atomic.AddUint64(sys.Word(memory, 0), h.amount)
	case h.kind == frameGet && l.frames.len() >= maxQueuedFrames:
		return errors.New("more gets than any queue holds")
	case h.kind == frameGet:
		e.reply(l, memory)
	case h.kind == frameReply && h.offset > 0:
		return l.expectReplies(h.offset)
	default:
		l.payload, l.isReply, l.large = target, h.kind == frameReply, target.length > receiveBuffer
		e.advance(l, 0)
	}
	return nil
}
