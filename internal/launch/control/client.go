package control

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/handshake"
	"github.com/ginbench/ginbench/results"
)

// Client is one rank's end of the control channel.
type Client struct {
	self       Member
	timeout    time.Duration
	link       *link
	replies    chan message
	membership atomic.Pointer[membership]

	reportOnce sync.Once
	failure    atomic.Pointer[Failure]
	failed     chan struct{}
	hungUp     chan struct{}
}

// membership is all that a rank keeps of the others. Only the hub has to name their processes.
type membership struct {
	hub   Member
	hosts []string // by rank
}

// Dial reaches the hub, trying until ctx ends. The timeout bounds each later collective.
func Dial(ctx context.Context, endpoint Endpoint, self Member, timeout time.Duration) (*Client, error) {
	conn, err := reach(ctx, endpoint)
	if err != nil {
		return nil, err
	}
	c := &Client{self: self, timeout: timeout, link: newLink(conn), replies: make(chan message, 1),
		failed: make(chan struct{}), hungUp: make(chan struct{})}
	c.link.send(message{Kind: join, Member: &self, Parts: [][]byte{[]byte(self.Host)}}.encode())
	go c.listen()
	return c, nil
}

// Answers reports whether the hub is waiting for ranks at an endpoint.
func Answers(ctx context.Context, endpoint Endpoint) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := reach(ctx, endpoint)
	return err == nil && conn.Close() == nil
}

// reach prefers the local socket. A remote rank cannot know which of the hub's addresses it has a
// route to, so it tries them all at once.
func reach(ctx context.Context, endpoint Endpoint) (net.Conn, error) {
	conn, err := handshake.Dial(ctx, "unix", endpoint.socket(), endpoint.key())
	if err == nil || sys.OutOfDescriptors(err) {
		return conn, err
	}
	if len(endpoint.Addresses) == 0 {
		return keepDialing(ctx, "unix", endpoint.socket(), endpoint.key())
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var winner net.Conn
	var first sync.Once
	var attempts sync.WaitGroup
	problems := make([]string, len(endpoint.Addresses))
	for i, address := range endpoint.Addresses {
		attempts.Go(func() {
			conn, err := keepDialing(ctx, "tcp", address, endpoint.key())
			if err != nil {
				problems[i] = fmt.Sprintf("%s: %v", address, err)
				return
			}
			first.Do(func() { winner = conn; cancel() })
			if winner != conn {
				_ = conn.Close()
			}
		})
	}
	attempts.Wait()
	if winner == nil {
		return nil, errors.New(strings.Join(problems, "; "))
	}
	return winner, nil
}

func keepDialing(ctx context.Context, network, address string, key []byte) (net.Conn, error) {
	var last error
	for pause := time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		conn, err := handshake.Dial(ctx, network, address, key)
		if err == nil {
			return conn, nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return nil, last
		case <-time.After(pause):
		}
	}
}

func (c *Client) listen() {
	defer close(c.hungUp)
	for {
		m, err := c.link.receive()
		switch {
		case err != nil:
			c.loseHub(results.FailureDied, "died")
			return
		case m.Kind == probe:
			c.link.send(message{Kind: probeReply}.encode())
		case m.Kind == abort && m.Failure != nil:
			c.fail(m.Failure)
		case m.Kind == goodbye:
			c.replies <- m
			return
		default:
			c.replies <- m
		}
	}
}

// loseHub leaves the reporting to one rank, so that the user gets one message. That is on another host than
// rank 0 if there is one, since the whole host may be gone.
func (c *Client) loseHub(kind results.FailureKind, how string) {
	hub, reporter, hosts := "rank 0", 1, []string(nil)
	if membership := c.membership.Load(); membership != nil {
		hub, hosts = c.link.across(membership.hub).String(), membership.hosts[:1]
		reporter = max(1, slices.IndexFunc(membership.hosts, func(host string) bool { return host != hosts[0] }))
	}
	c.fail(&Failure{Failure: results.Failure{Kind: kind, Ranks: []int{0}, Hosts: hosts}, Reason: hub + " " + how,
		Stuck: kind == results.FailureUnresponsive, Quiet: c.self.Rank != 0 && c.self.Rank != reporter})
}

func (c *Client) fail(failure *Failure) {
	if c.failure.CompareAndSwap(nil, failure) {
		close(c.failed)
	}
}

// AwaitMembers returns once every rank has joined.
func (c *Client) AwaitMembers() error {
	timeout := c.timeout
	if timeout > 0 {
		timeout += probeTimeout // the hub's own deadline comes first: it knows who is missing
	}
	m, err := c.await(join, timeout)
	if err != nil {
		return err
	}
	hosts := make([]string, len(m.Parts))
	for rank, host := range m.Parts {
		if rank > 0 && hosts[rank-1] == string(host) {
			hosts[rank] = hosts[rank-1]
		} else {
			hosts[rank] = string(host)
		}
	}
	c.membership.Store(&membership{*m.Member, hosts})
	return nil
}

// Host names the host of a rank, once all have joined.
func (c *Client) Host(rank int) string { return c.membership.Load().hosts[rank] }

// AllGather returns every rank's part.
func (c *Client) AllGather(part []byte) ([][]byte, error) { return c.exchange(allGather, part) }

// Gather returns every rank's part on rank 0, and nothing on the others.
func (c *Client) Gather(part []byte) ([][]byte, error) { return c.exchange(gather, part) }

func (c *Client) exchange(collective kind, part []byte) ([][]byte, error) {
	if err := c.Err(); err != nil {
		return nil, err
	}
	c.link.send(message{Kind: collective, Parts: [][]byte{part}}.encode())
	m, err := c.await(collective, c.timeout)
	return m.Parts, err
}

// await counts time in short intervals, so that a whole job can be suspended for longer than the timeout.
func (c *Client) await(collective kind, timeout time.Duration) (message, error) {
	const interval = 100 * time.Millisecond
	for waited := time.Duration(0); timeout == 0 || waited < timeout; waited += interval {
		select {
		case m := <-c.replies:
			return m, nil
		case <-c.failed:
			return message{}, c.Err()
		case <-time.After(interval):
		}
	}
	return message{}, c.Abort(overdueError{fmt.Errorf("waited %v for the other ranks to %s", timeout, collective)})
}

type overdueError struct{ error }

// Abort ends the job and returns its failure, which may blame something other than cause.
func (c *Client) Abort(cause error) error {
	c.reportOnce.Do(func() {
		if c.Err() != nil {
			return
		}
		own := FailureOf(cause)
		own.Overdue = errors.As(cause, &overdueError{})
		if !own.interrupted() {
			own.Reason = fmt.Sprintf("rank %d (host %s): %s", c.self.Rank, c.self.Host, own.Reason)
			own.Ranks, own.Hosts = []int{c.self.Rank}, []string{c.self.Host}
		}
		c.link.send(message{Kind: errorReport, Failure: own}.encode())
		select {
		case <-c.failed:
		case <-c.hungUp: // the job had already ended well
			c.fail(own)
		case <-time.After(GracePeriod):
			c.loseHub(results.FailureUnresponsive, "does not respond (stopped, or cut off); "+own.Reason)
		}
	})
	return c.Err()
}

// Err is the job's Failure, or nil.
func (c *Client) Err() error {
	if failure := c.failure.Load(); failure != nil {
		return failure
	}
	return nil
}

// Failed is closed when Err is set.
func (c *Client) Failed() <-chan struct{} { return c.failed }

// Leave waits for the other ranks to finish too. It calls finished when they have, while the hub
// would still notice the loss of this one, and then waits longer by as much as that returns.
func (c *Client) Leave(finished func() time.Duration) error {
	_, err := c.exchange(leave, nil)
	if err == nil {
		grace := finished()
		c.link.send(message{Kind: goodbye}.encode())
		_, err = c.await(goodbye, c.timeout+grace)
	}
	return err
}

// Close hangs up. After a failure that another rank reports, it first gives that rank time to do
// so, because launchers kill the whole job once any rank exits with an error.
func (c *Client) Close() {
	if failure := c.failure.Load(); failure != nil && failure.Quiet {
		select {
		case <-c.hungUp:
			time.Sleep(100 * time.Millisecond)
		case <-time.After(GracePeriod):
		}
	}
	c.link.close()
}
