//go:build cgo

package verbs

// #include "port.h"
import "C"

import (
	"errors"
	"fmt"
	"maps"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ginbench/ginbench/transport/internal/nic"
)

// connector is a thread that makes connections, both those that this rank's ports wish for and those that peers ask for.
// It also hears the device's events. It sleeps while there is nothing to do.
type connector struct {
	*driver
	mailbox  mailbox
	wishes   [2]int // a pipe, which is closed to end the thread
	finished chan struct{}
	attempts map[C.struct_verbs_wish]*attempt
}

// attempt is a connection that has been asked for.
type attempt struct {
	began, asked time.Time
	unanswered   map[int]bool // by the queue pair's index
	refusal      error        // of the latest send
}

func (c *connector) open() error {
	c.attempts, c.wishes = map[C.struct_verbs_wish]*attempt{}, [2]int{-1, -1}
	if err := c.mailbox.open(c.driver); err != nil {
		return err
	}
	c.own.Mailbox = uint32(c.mailbox.qp.qp_num)
	// An event that poll has shown may be gone when it is read, if its queue was destroyed meanwhile.
	return errors.Join(unix.SetNonblock(int(c.context.async_fd), true), unix.Pipe2(c.wishes[:], unix.O_CLOEXEC))
}

func (c *connector) start() {
	c.finished = make(chan struct{})
	go func() {
		defer close(c.finished)
		for c.serve() {
		}
	}()
}

func (c *connector) close() (err error) {
	if c.wishes[1] >= 0 {
		err = unix.Close(c.wishes[1])
		if c.finished != nil {
			<-c.finished
		}
		err = errors.Join(err, unix.Close(c.wishes[0]))
	}
	c.mailbox.close()
	return err
}

const shortestPause, longestPause = 20 * time.Millisecond, time.Second

// serve waits for something to do and does it. It reports whether to go on.
func (c *connector) serve() bool {
	sources := []unix.PollFd{{Fd: int32(c.wishes[0])}, {Fd: int32(c.mailbox.channel.fd)}, {Fd: int32(c.context.async_fd)}}
	for i := range sources {
		sources[i].Events = unix.POLLIN
	}
	milliseconds := -1
	if len(c.attempts) > 0 {
		milliseconds = int(shortestPause.Milliseconds())
	}
	_, err := unix.Poll(sources, milliseconds)
	if errors.Is(err, unix.EINTR) {
		return true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if sources[0].Revents != 0 {
		var wish C.struct_verbs_wish
		if n, _ := unix.Read(c.wishes[0], unsafe.Slice((*byte)(unsafe.Pointer(&wish)), unsafe.Sizeof(wish))); n == 0 {
			return false
		} else if n > 0 {
			c.begin(wish)
		}
	}
	if sources[1].Revents != 0 {
		var letters []letter
		letters, err = c.mailbox.receive()
		for _, l := range letters {
			c.read(l)
		}
	}
	if sources[2].Revents != 0 && err == nil {
		err = c.hearEvent()
	}
	if err != nil {
		c.stopAll(err)
		return false
	}
	maps.DeleteFunc(c.attempts, c.pursue)
	return true
}

func (c *connector) stopAll(why error) {
	for _, p := range c.ports {
		p.stop(why)
	}
}

// hearEvent leaves out those of a queue pair, which its sender sees as a failed completion. It fails if no more can come.
func (c *connector) hearEvent() error {
	var event C.struct_ibv_async_event
	if result, errno := C.ibv_get_async_event(c.context, &event); result != 0 && errors.Is(errno, unix.EAGAIN) {
		return nil
	} else if result != 0 {
		return fmt.Errorf("%s has gone (%w); look in dmesg", c.here(), errno)
	}
	defer C.ibv_ack_async_event(&event)
	switch {
	case event.event_type == C.IBV_EVENT_PORT_ERR && int(C.port_of_event(&event)) == c.port.Number:
		c.stopAll(errors.New(c.portDown()))
	case event.event_type == C.IBV_EVENT_DEVICE_FATAL:
		c.stopAll(fmt.Errorf("%s has had a fatal error; look in dmesg for its firmware's report", c.here()))
	case event.event_type == C.IBV_EVENT_CQ_ERR:
		c.stopAll(fmt.Errorf("a completion queue of %s has failed; look in dmesg", c.here()))
	}
	return nil
}

func (c *connector) begin(wish C.struct_verbs_wish) {
	p, peer := c.ports[uint32(wish.port)], int(wish.peer)
	if p == nil {
		return
	}
	if why := c.mismatch(peer); why != "" {
		p.stop(&nic.Failure{Peer: peer, Text: c.here() + " cannot reach it: " + why})
		return
	}
	a := &attempt{began: time.Now(), unanswered: map[int]bool{}}
	for index := range c.route.QueuePairs {
		qp, err := p.newRC(p.data.send_depth)
		if err != nil {
			p.stop(err)
			return
		}
		p.senders[pairID{peer, index}], a.unanswered[index] = qp, true
	}
	c.attempts[wish] = a
}

// pursue asks again, ever less often. It reports whether the attempt is over.
func (c *connector) pursue(wish C.struct_verbs_wish, a *attempt) bool {
	p, peer := c.ports[uint32(wish.port)], int(wish.peer)
	if p == nil || p.stopped != nil {
		return true
	}
	if len(a.unanswered) == 0 {
		p.connected(peer)
		return true
	}
	waited := time.Since(a.began)
	if limit := c.job.Timeout() / 3; limit > 0 && waited > limit && !a.asked.IsZero() {
		p.stop(c.unreachable(peer, waited, a.refusal))
		return true
	}
	if time.Since(a.asked) < min(max(waited/2, shortestPause), longestPause) {
		return false
	}
	for index := range a.unanswered {
		qp := p.senders[pairID{peer, index}]
		a.refusal = c.mailbox.send(peer, letter{Port: uint32(wish.port), Index: uint32(index), Number: uint32(qp.qp_num), ECE: c.ece(qp)})
		if a.refusal != nil {
			break
		}
	}
	a.asked = time.Now()
	return false
}

// read may be given a letter twice, or one for a port that has been closed. One that meets errNoAnswerToARP counts as lost.
func (c *connector) read(l letter) {
	p, id := c.ports[l.Port], pairID{int(l.Rank), int(l.Index)}
	if p == nil || p.stopped != nil {
		return
	}
	var err error
	if l.Answers == 0 {
		err = c.answer(p, id, l)
	} else if a := c.attempts[C.struct_verbs_wish{C.uint32_t(l.Port), C.int32_t(l.Rank)}]; a != nil && a.unanswered[id.index] {
		if err = c.join(p.senders[id], l); err == nil {
			delete(a.unanswered, id.index)
		}
	}
	if failure := (*nic.Failure)(nil); errors.As(err, &failure) {
		failure.Peer, failure.Text = id.peer, fmt.Sprintf("%s cannot connect to it: %s", c.here(), failure.Text)
		p.stop(failure)
	}
}

func (c *connector) answer(p *port, id pairID, request letter) error {
	if p.receivers[id] == nil {
		qp, err := p.newRC(1)
		if err != nil {
			return err
		}
		if err := c.join(qp, request); err != nil {
			C.ibv_destroy_qp(qp)
			return err
		}
		p.receivers[id] = qp
	}
	qp := p.receivers[id]
	reply := letter{Port: request.Port, Index: request.Index, Number: uint32(qp.qp_num), Answers: 1}
	if request.ECE.vendor_id != 0 {
		reply.ECE = c.ece(qp)
	}
	_ = c.mailbox.send(id.peer, reply) // the peer asks again
	return nil
}
