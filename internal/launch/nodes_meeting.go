package launch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ginbench/ginbench/internal/launch/rendezvous"
	"github.com/ginbench/ginbench/internal/sys/handshake"
)

// meeting is one node's part in the rendezvous at the master's port.
type meeting struct {
	Nodes
	hello  rendezvous.Hello
	master string
	key    []byte
}

// host is node 0's part. It listens on every address, since the master's name may not resolve here yet.
func (m meeting) host(ctx context.Context) (*rendezvous.Channel, *rendezvous.Place, error) {
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	coordinator := rendezvous.NewCoordinator(m.hello)
	coordinator.Progress = m.progress
	admitOthers := func() {}
	if m.hello.Nodes > 1 {
		_, port, _ := net.SplitHostPort(m.master)
		listener, err := net.Listen("tcp", ":"+port)
		if err != nil {
			return nil, nil, fmt.Errorf("node 0 cannot listen for the others: %w; another process may be node 0, or another job may have this --master_port", err)
		}
		defer func() { _ = listener.Close() }()
		admitOthers = sync.OnceFunc(func() {
			go handshake.Serve(listener, m.key, func(conn net.Conn) { coordinator.Attend(rendezvous.NewChannel(conn, conn)) }, abandon)
			go m.lookForTwin(ctx, abandon)
		})
	}
	go func() {
		waiting, cancel := m.withWait(context.Background())
		defer cancel()
		_ = coordinator.Run(waiting) // which tells this node too
	}()
	ours, theirs := net.Pipe()
	go coordinator.Attend(rendezvous.NewChannel(theirs, theirs))
	channel := rendezvous.NewChannel(ours, ours)
	// The first answer shows that this node has its number, which no other must take.
	place, err := awaitPlace(ctx, channel, m.hello, func(string) { admitOthers() })
	return channel, place, err
}

// lookForTwin has node 0 call the master's address. If another node 0 answers there, both learn of the mistake.
func (m meeting) lookForTwin(ctx context.Context, abandon context.CancelCauseFunc) {
	m.Progress = nil
	if _, _, err := m.visit(ctx); errors.As(err, &refusal{}) {
		abandon(err)
	}
}

const (
	dialTimeout, redialPause = 5 * time.Second, 250 * time.Millisecond
	// A crowded listener may drop a call or two that had the right secret.
	maxRejections = 8
)

// visit is the part of the other nodes. It calls again for as long as the wait lasts, since node 0 may start later, or anew.
func (m meeting) visit(ctx context.Context) (*rendezvous.Channel, *rendezvous.Place, error) {
	ctx, cancel := m.withWait(ctx)
	defer cancel()
	var state atomic.Pointer[string]
	tell := func(news string) { state.Store(&news) }
	tell("node 0 does not answer at " + m.master)
	go rendezvous.Remind(ctx, func() { m.progress(*state.Load()) })
	for rejections := 0; ; time.Sleep(redialPause) {
		channel, place, err := m.call(ctx, tell)
		switch {
		case err == nil, errors.As(err, &refusal{}):
			return channel, place, err
		case ctx.Err() != nil:
			return nil, nil, fmt.Errorf("%w: %s", context.Cause(ctx), *state.Load())
		case !errors.Is(err, handshake.ErrRejected):
			rejections = 0
			tell(fmt.Sprintf("node 0 does not answer at %s: %v", m.master, err))
		case rejections == maxRejections:
			return nil, nil, fmt.Errorf("%s does not accept this %s: the hosts have different ones, or another job has that port", m.master, secretVariable)
		default:
			rejections++
		}
	}
}

func (m meeting) call(ctx context.Context, waiting func(string)) (*rendezvous.Channel, *rendezvous.Place, error) {
	dialing, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := handshake.Dial(dialing, "tcp", m.master, m.key)
	if err != nil {
		return nil, nil, err
	}
	channel := rendezvous.NewChannel(conn, conn)
	place, err := awaitPlace(ctx, channel, m.hello, waiting)
	if err != nil {
		_ = conn.Close()
	}
	return channel, place, err
}
