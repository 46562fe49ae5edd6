package control

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/handshake"
	"github.com/ginbench/ginbench/internal/transport/netaddr"
	"github.com/ginbench/ginbench/results"
)

// Hub is rank 0's end of the control channel. One goroutine owns its state.
type Hub struct {
	Endpoint  Endpoint
	listeners []net.Listener
	events    chan event
	closed    chan struct{}

	peers    []peer
	current  kind // the collective under way
	arrivals int
	over     bool // every rank has left, or has been told of the failure

	failure  *Failure // the first one reported, while the ranks are probed
	deadline <-chan time.Time
}

type peer struct {
	Member
	link          *link
	part          []byte
	present, lost bool
	arrived       bool // at the collective under way
}

type event struct {
	rank    int
	link    *link
	message message // without a kind when the connection has ended
}

// Listen starts the hub of a job of size ranks, which must join within the timeout, if there is
// one. It opens a TCP port only if some may be remote, and only until they have joined. It calls
// giveUp if it can accept no more of them.
func Listen(secret []byte, size int, remote bool, timeout time.Duration, giveUp func(error)) (*Hub, error) {
	if err := sys.CheckDescriptors(size); err != nil {
		return nil, fmt.Errorf("rank 0 cannot connect %d ranks: %w", size, err)
	}
	h := &Hub{Endpoint: Endpoint{Secret: secret}, peers: make([]peer, size),
		events: make(chan event), closed: make(chan struct{})}
	local, err := net.Listen("unix", h.Endpoint.socket())
	if err != nil {
		return nil, fmt.Errorf("listen for the other ranks: %w", err)
	}
	h.listeners = append(h.listeners, local)
	if remote {
		listener, addresses, err := netaddr.Listen()
		if err != nil {
			h.stopListening()
			return nil, fmt.Errorf("listen for ranks on other hosts: %w", err)
		}
		h.listeners = append(h.listeners, listener)
		for _, address := range addresses {
			h.Endpoint.Addresses = append(h.Endpoint.Addresses, address.String())
		}
	}
	for _, listener := range h.listeners {
		go handshake.Serve(listener, h.Endpoint.key(), h.relay, func(err error) {
			giveUp(&Failure{Stuck: true, Reason: fmt.Sprintf("rank 0 cannot connect %d ranks: %v", size, sys.ExplainDescriptors(err))})
		})
	}
	go h.run(timeout)
	return h, nil
}

func (h *Hub) stopListening() {
	for _, listener := range h.listeners {
		_ = listener.Close()
	}
}

// relay turns what one rank sends into events.
func (h *Hub) relay(conn net.Conn) {
	l := newLink(conn)
	defer l.close()
	m, err := l.receive()
	if err != nil || m.Kind != join || m.Member == nil || uint(m.Member.Rank) >= uint(len(h.peers)) {
		return
	}
	for rank := m.Member.Rank; ; {
		select {
		case h.events <- event{rank, l, m}:
		case <-h.closed:
			return
		}
		if m.Kind == "" {
			return
		}
		if m, err = l.receive(); err != nil {
			m = message{}
		}
	}
}

// Close hangs up on every rank, which tells them that rank 0 has said what it had to say.
func (h *Hub) Close() {
	h.events <- event{rank: -1}
	<-h.closed
}

func (h *Hub) run(timeout time.Duration) {
	defer close(h.closed)
	defer h.stopListening()
	if timeout > 0 {
		h.deadline = time.After(timeout)
	}
	for {
		select {
		case e := <-h.events:
			if e.rank < 0 {
				h.hangUp()
				return
			}
			h.handle(e)
		case <-h.deadline:
			if h.failure == nil {
				h.failure = Absent(h.ranksWhere(func(s peer) bool { return s.link == nil }), len(h.peers), timeout)
				h.announce(*h.failure)
			} else {
				h.diagnose()
			}
		}
	}
}

// hangUp waits until the last messages are on their way, since the process is about to exit.
func (h *Hub) hangUp() {
	for _, s := range h.peers {
		if s.link != nil {
			s.link.close()
		}
	}
	for _, s := range h.peers {
		if s.link != nil {
			<-s.link.closed
		}
	}
}

func (h *Hub) handle(e event) {
	s := &h.peers[e.rank]
	if e.message.Kind == join && s.link == nil {
		s.Member, s.link = e.link.across(*e.message.Member), e.link
		if h.over {
			h.tell(e.rank, *h.failure)
		} else if h.failure != nil {
			s.present = true
		}
	}
	switch {
	case h.over:
	case e.link != s.link:
		h.probeAll(&Failure{Stuck: true, Reason: fmt.Sprintf("two processes claim to be rank %d", e.rank)})
	case e.message.Kind == "":
		s.lost = true
		h.probeAll(&Failure{})
	case e.message.Kind == errorReport && e.message.Failure != nil:
		s.present = true
		h.probeAll(e.message.Failure)
		if h.failure.interrupted() && !e.message.Failure.interrupted() { // a launcher signals the rest when one rank fails
			h.failure = e.message.Failure
		}
	case e.message.Kind == probeReply:
		s.present = true
	case h.failure == nil:
		h.collect(s, e.message)
	}
	if !h.over && h.failure != nil && !slices.ContainsFunc(h.peers, peer.silent) {
		h.diagnose()
	}
}

func (h *Hub) collect(s *peer, m message) {
	if h.arrivals > 0 && m.Kind != h.current {
		h.probeAll(&Failure{Reason: fmt.Sprintf("%v wants to %s while other ranks want to %s", s.Member, m.Kind, h.current)})
		return
	}
	h.current, s.part, s.arrived = m.Kind, nil, true
	if len(m.Parts) > 0 {
		s.part = m.Parts[0]
	}
	h.arrivals++
	if h.arrivals < len(h.peers) {
		return
	}
	h.arrivals, h.over = 0, m.Kind == goodbye
	reply := message{Kind: m.Kind, Parts: make([][]byte, len(h.peers))}
	for rank := range h.peers {
		reply.Parts[rank], h.peers[rank].part, h.peers[rank].arrived = h.peers[rank].part, nil, false
	}
	if m.Kind == join {
		reply.Member = &h.peers[0].Member
		h.stopListening()
		h.deadline = nil
	}
	encoded := reply.encode()
	h.peers[0].link.send(encoded)
	if m.Kind == gather {
		encoded = message{Kind: gather}.encode()
	}
	for _, s := range h.peers[1:] {
		s.link.send(encoded)
	}
}

// probeAll probes every rank on the first sign of trouble.
func (h *Hub) probeAll(cause *Failure) {
	if h.failure != nil {
		return
	}
	h.failure, h.deadline = cause, time.After(probeTimeout)
	call := message{Kind: probe}.encode()
	for _, s := range h.peers {
		if s.link != nil {
			s.link.send(call)
		}
	}
}

func (s peer) silent() bool { return s.link != nil && !s.present && !s.lost }

// diagnose blames a rank that is gone or silent before any rank that reported an error, since such
// errors follow from the loss.
func (h *Hub) diagnose() {
	failure := *h.failure
	lost := h.ranksWhere(func(s peer) bool { return s.lost && !s.present })
	silent := h.ranksWhere(peer.silent)
	late := h.ranksWhere(func(s peer) bool { return s.link != nil && !s.arrived })
	switch {
	case len(lost) > 0:
		failure = Failure{Failure: h.blame(results.FailureDied, lost), Reason: h.name(lost) + " died"}
	case len(silent) > 0 && !failure.interrupted():
		failure.Reason = h.name(silent) + " does not respond (stopped, or cut off); " + failure.Reason
		failure.Failure = h.blame(results.FailureUnresponsive, silent)
	case failure.Overdue && h.arrivals > 0 && len(h.hostsOf(late)) == 1: // as when a driver's call never returns
		failure.Reason, failure.Failure = failure.Reason+"; "+h.name(late)+" did not", h.blame(results.FailureUnresponsive, late)
	}
	failure.Stuck = failure.Stuck || len(silent) > 0 || len(h.ranksWhere(func(s peer) bool { return s.link == nil })) > 0
	h.announce(failure)
}

func (h *Hub) announce(failure Failure) {
	h.failure, h.over, h.deadline = &failure, true, nil
	for rank, s := range h.peers {
		if s.link != nil {
			h.tell(rank, failure)
		}
	}
}

func (h *Hub) tell(rank int, failure Failure) {
	failure.Quiet = rank != 0
	h.peers[rank].link.send(message{Kind: abort, Failure: &failure}.encode())
}

func (h *Hub) ranksWhere(matches func(peer) bool) (ranks []int) {
	for rank, s := range h.peers {
		if matches(s) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

func (h *Hub) blame(kind results.FailureKind, ranks []int) results.Failure {
	return results.Failure{Kind: kind, Ranks: ranks, Hosts: h.hostsOf(ranks)}
}

func (h *Hub) hostsOf(ranks []int) (hosts []string) {
	for _, rank := range ranks {
		hosts = append(hosts, h.peers[rank].Host)
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func (h *Hub) name(ranks []int) string {
	const most = 4
	var names []string
	for _, rank := range ranks[:min(len(ranks), most)] {
		names = append(names, h.peers[rank].String())
	}
	if len(ranks) > most {
		names = append(names, fmt.Sprintf("%d more", len(ranks)-most))
	}
	return strings.Join(names, " and ")
}
