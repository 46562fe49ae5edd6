package launch

import (
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/ginbench/ginbench/internal/launch/control"
	"github.com/ginbench/ginbench/internal/launch/rendezvous"
	"github.com/ginbench/ginbench/internal/sys/handshake"
	"github.com/ginbench/ginbench/results"
)

const secretVariable = "GINBENCH_SECRET"

var errNoSecret = errors.New("the hosts need a shared secret, or anybody could join the job. " +
	"Make one with openssl rand -hex 16, and add this on every host:\n  export " + secretVariable + "=THE_SECRET")

// nodeBootstrap is a node's channel to the coordinator.
type nodeBootstrap struct {
	channel *rendezvous.Channel
	isFirst bool
	secret  []byte
}

func (n Nodes) withWait(ctx context.Context) (context.Context, context.CancelFunc) {
	wait := cmp.Or(n.Wait, 10*time.Minute)
	if wait < 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, wait, fmt.Errorf("gave up after %v", wait))
}

func (n Nodes) progress(news string) {
	if n.Progress != nil {
		n.Progress("waiting: " + news)
	}
}

func (o *origin) hello() rendezvous.Hello {
	host, _ := os.Hostname()
	h := rendezvous.Hello{Node: o.rank, Nodes: o.size, Host: host, Process: rand.Text(), Version: o.nodes.Version, Command: o.nodes.Command}
	switch tasks := cmp.Or(o.nodes.Tasks, o.tasks); {
	case tasks > 0 || o.perTask > 1:
		h.Ranks = max(tasks, 1) * o.perTask
	case o.nodes.GPUs != nil:
		h.GPUs = o.nodes.GPUs()
	}
	return h
}

// take makes the origin that of the node's first rank.
func (o *origin) take(place *rendezvous.Place) {
	o.remote = o.size > 1
	o.rank, o.size, o.perTask = place.First, place.Size, place.Ranks
}

// openNodes meets the other nodes at the master's port, where node 0 runs the coordinator.
func openNodes(ctx context.Context, o *origin) (bootstrap, error) {
	secret := os.Getenv(secretVariable)
	if o.size == 1 {
		secret = rand.Text()
	} else if secret == "" {
		return nil, control.FailureOf(errNoSecret)
	}
	if err := os.Unsetenv(secretVariable); err != nil { // so that no program that a rank starts has it
		return nil, err
	}
	m := meeting{Nodes: o.nodes, hello: o.hello(), master: o.master, key: handshake.Derive([]byte(secret), "rendezvous")}
	meet := m.visit
	if o.rank == 0 {
		meet = m.host
	}
	channel, place, err := meet(ctx)
	if err != nil {
		return nil, &control.Failure{Failure: results.Failure{Kind: results.FailureNotJoined}, Reason: err.Error()}
	}
	o.take(place)
	return &nodeBootstrap{channel, o.rank == 0, []byte(secret)}, nil
}

// Broadcast encrypts the data, since the handshake only shows who is at the other end.
func (b *nodeBootstrap) Broadcast(ctx context.Context, data []byte) ([]byte, error) {
	block, err := aes.NewCipher(handshake.Derive(b.secret, "endpoint"))
	if err != nil {
		return nil, err
	}
	sealer, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, err
	}
	if b.isFirst {
		b.channel.Send(rendezvous.Message{Data: sealer.Seal(nil, nil, data, nil)})
	}
	for {
		m, err := receive(ctx, b.channel)
		if err != nil {
			return nil, err
		}
		if m.Data != nil {
			return sealer.Open(nil, nil, m.Data, nil)
		}
	}
}

// Abort has no way to end other hosts' ranks. Each node's first rank ends the rest of its own.
func (*nodeBootstrap) Abort(context.Context)    {}
func (*nodeBootstrap) Finalize(context.Context) {}

var errCoordinatorGone = errors.New("the connection to node 0 has ended")

// refusal is the coordinator's word that this node cannot join, after which there is no use in calling again.
type refusal struct{ error }

func receive(ctx context.Context, channel *rendezvous.Channel) (rendezvous.Message, error) {
	select {
	case m, open := <-channel.Received:
		if !open {
			return m, errCoordinatorGone
		}
		if reason := cmp.Or(m.Failure, m.Refusal); reason != "" {
			return m, refusal{errors.New(reason)}
		}
		return m, nil
	case <-ctx.Done():
		return rendezvous.Message{}, context.Cause(ctx)
	}
}

// awaitPlace introduces a node, and passes on each word of who is missing.
func awaitPlace(ctx context.Context, channel *rendezvous.Channel, hello rendezvous.Hello, waiting func(string)) (*rendezvous.Place, error) {
	channel.Send(rendezvous.Message{Hello: &hello})
	for {
		m, err := receive(ctx, channel)
		if err != nil || m.Place != nil {
			return m.Place, err
		}
		if m.Probe {
			channel.Send(m)
		} else if m.Waiting != "" {
			waiting(m.Waiting)
		}
	}
}
