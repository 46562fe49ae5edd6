package tcp

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// A receiver learns where a payload goes from its header, so puts of a few pages would take a system call each.
// A run of them to one peer is sent as all the headers, and then all the payloads. A run of replies needs one header,
// since the receiver knows what it asked for.
const (
	minRunPayload = receiveBuffer / 2
	maxRunPuts    = 32
	maxRunBytes   = 256 << 10
	// After so much, reading has its turn before the next run. What both ends send is then read while it is in the caches.
	// With shorter writes, a long stream of puts took half as long again on loopback under BBR.
	turnBytes = 1 << 20
)

func localSpan(op *fabric.Op) span {
	return span{op.LocalWindow, uint64(op.LocalOffset), uint64(op.Bytes)}
}

func putHeader(op *fabric.Op) header {
	return header{framePut, op.Window, uint64(op.Offset), uint64(op.Bytes)}
}

// runOfPuts gives the run that the operations start with. It leaves a put that would fail to enqueue.
func (e *endpoint) runOfPuts(ops []fabric.Op) []fabric.Op {
	count, bytes := 0, 0
	for ; len(ops) > 1 && count < min(len(ops), maxRunPuts) && bytes < maxRunBytes; count++ {
		op := &ops[count]
		if op.Kind != fabric.Put || op.Bytes < minRunPayload || op.Peer != ops[0].Peer {
			break
		}
		if _, err := localSpan(op).in(&e.regions); err != nil {
			break
		}
		bytes += op.Bytes
	}
	return ops[:count]
}

func (e *endpoint) enqueueRun(puts []fabric.Op) error {
	l, err := e.linkTo(int(puts[0].Peer))
	if err != nil {
		return err
	}
	for i := range puts {
		f := frame{header: putHeader(&puts[i]), ahead: true}
		if i < len(puts)-1 {
			f.kind = frameEarlyPut
		}
		e.queue(l, f)
	}
	for i := range puts {
		payload, _ := localSpan(&puts[i]).in(&e.regions) // which runOfPuts has checked
		e.queue(l, frame{header: putHeader(&puts[i]), payload: payload, bare: true, ticket: e.completions.Open(), ticketed: true})
	}
	return nil
}

// announce takes a header of a run, whose target has been checked.
func (e *endpoint) announce(l *link, kind frameKind, target span) error {
	if kind != frameEarlyPut && kind != framePut || target.length == 0 || l.early.len() == maxRunPuts {
		return errors.New("a malformed run of puts")
	}
	l.early.push(target)
	if kind == framePut {
		l.isReply, l.large = false, false
		e.advance(l, 0)
	}
	return nil
}

// reply joins the replies that have not gone yet, if it can.
func (e *endpoint) reply(l *link, payload []byte) {
	replies, bytes := l.replies, l.replyBytes
	joins := replies > 0 && replies < maxRunPuts && bytes < maxRunBytes && len(payload) >= minRunPayload
	if joins {
		l.frames.all()[l.frames.len()-replies].offset++
	} else {
		replies, bytes = 0, 0
	}
	e.queue(l, frame{header: header{kind: frameReply, amount: uint64(len(payload))}, payload: payload, bare: joins})
	if len(payload) >= minRunPayload {
		l.replies, l.replyBytes = replies+1, bytes+len(payload)
	}
}

// expectReplies starts a run that answers the oldest get and so many more.
func (l *link) expectReplies(more uint64) error {
	gets := l.gets.all()
	if more >= uint64(min(len(gets), maxRunPuts)) || slices.ContainsFunc(gets[:1+more], func(g pendingGet) bool { return g.into.length == 0 }) {
		return errors.New("a malformed run of replies")
	}
	for _, get := range gets[1 : 1+more] {
		l.early.push(get.into)
	}
	l.payload, l.isReply, l.large = gets[0].into, true, gets[more].into.length > receiveBuffer
	return nil
}

// readRun reads the rest of a run into its places, and as much beyond it as the next run's headers could take.
func (e *endpoint) readRun(l *link) error {
	var vectors [maxRunPuts + 1]unix.Iovec
	payloads := 1 + l.early.len()
	for i, place := 0, l.payload; i < payloads; i++ {
		if i > 0 {
			place = l.early.all()[i-1]
		}
		memory, err := place.in(&e.regions)
		if err != nil {
			return err
		}
		vectors[i] = vectorOf(memory)
	}
	vectors[payloads] = vectorOf(l.buffer[:maxRunPuts*headerBytes])
	count, err := fetchInto(l.fd, vectors[:payloads+1])
	if count == 0 {
		return err
	}
	for e.moved = true; count > 0 && l.payload.length > 0; {
		landed := min(count, int(l.payload.length))
		e.advance(l, landed)
		count -= landed
	}
	return e.consume(l, l.buffer[:count])
}
