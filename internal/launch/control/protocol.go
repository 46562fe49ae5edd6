// Package control is the channel between the ranks of a job, apart from the transport under test.
//
// Rank 0 runs a hub, and every rank, rank 0 included, is its client. The hub carries set-up data
// and determines why a job failed. It is silent while a benchmark runs: there are no heartbeats to
// disturb the timing. Instead, when any rank reports trouble, the hub probes every rank, and so tells
// a rank that died or stopped from the ranks that merely waited for it.
package control

import (
	"bufio"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/failure"
	"github.com/ginbench/ginbench/internal/sys/handshake"
	"github.com/ginbench/ginbench/internal/sys/ranges"
	"github.com/ginbench/ginbench/results"
)

const (
	// probeTimeout is how long a rank has to show that it is running.
	probeTimeout = 1500 * time.Millisecond
	// GracePeriod is how long a rank waits for the hub to diagnose a failure, and then for it to close.
	GracePeriod = 2 * probeTimeout
)

// Endpoint is what a rank needs to reach the hub. The launcher carries it.
type Endpoint struct {
	Secret    []byte
	Addresses []string // for ranks on other hosts
}

func (e Endpoint) key() []byte { return handshake.Derive(e.Secret, "control") }

// socket is in the abstract namespace, where it leaves no file behind.
func (e Endpoint) socket() string {
	return "@ginbench-" + hex.EncodeToString(handshake.Derive(e.Secret, "control socket")[:12])
}

// Member identifies a rank's process.
type Member struct {
	Rank    int
	Host    string
	PID     int
	Address string `json:"-"` // where its connection comes from, if that is another host
}

func (m Member) String() string {
	if m.Address != "" {
		return fmt.Sprintf("rank %d (host %s, pid %d, address %s)", m.Rank, m.Host, m.PID, m.Address)
	}
	return fmt.Sprintf("rank %d (host %s, pid %d)", m.Rank, m.Host, m.PID)
}

// Errors that a Failure may match.
var (
	ErrInterrupted    = errors.New("interrupted")
	ErrReportedByPeer = errors.New("another rank reports this failure")
)

// Failure is the one account of why a job ended, the same on every rank that can still hear the hub.
type Failure struct {
	results.Failure
	Reason  string
	Stuck   bool // some rank will not exit unless the launcher ends it
	Quiet   bool // this rank leaves the reporting to another
	Overdue bool `json:",omitempty"` // a collective was not answered in time
}

// FailureOf describes a rank's own error.
func FailureOf(cause error) *Failure {
	f := &Failure{Failure: failure.Of(cause), Reason: sys.ExplainDescriptors(cause).Error()}
	if errors.Is(cause, ErrInterrupted) {
		f.Kind = results.FailureInterrupted
	}
	return f
}

// Describe implements failure.Described.
func (f *Failure) Describe() results.Failure {
	described := f.Failure
	described.Kind = cmp.Or(f.Kind, results.FailureOther)
	return described
}

func (f *Failure) Error() string { return f.Reason }

// Is matches ErrInterrupted and ErrReportedByPeer.
func (f *Failure) Is(target error) bool {
	return target == ErrInterrupted && f.interrupted() || target == ErrReportedByPeer && f.Quiet
}

func (f *Failure) interrupted() bool { return f.Kind == results.FailureInterrupted }

// Absent is the failure of a job whose ranks did not all arrive.
func Absent(missing []int, size int, timeout time.Duration) *Failure {
	return &Failure{Stuck: true, Failure: results.Failure{Kind: results.FailureNotJoined, Ranks: missing},
		Reason: fmt.Sprintf("only %d of %d ranks joined within %v; missing: rank %s",
			size-len(missing), size, timeout, ranges.Format(missing))}
}

type kind string

// A collective is answered with a message of the same kind once every rank has sent it.
const (
	join      kind = "join"
	allGather kind = "all-gather"
	gather    kind = "gather"
	leave     kind = "leave"
	goodbye   kind = "say goodbye"

	// These find the cause of a failure. Their values are fixed, since ranks of other versions read them.
	errorReport kind = "complaint"
	abort       kind = "verdict"
	probe       kind = "roll call"
	probeReply  kind = "present"
)

type message struct {
	Kind    kind
	Member  *Member  `json:",omitempty"` // who joins; in the answer rank 0, with every rank's host in Parts
	Parts   [][]byte `json:"-"`
	Failure *Failure `json:",omitempty"`
}

// link sends without blocking, since the other end may be stopped with its buffer full.
type link struct {
	conn   net.Conn
	reader *bufio.Reader
	outbox chan []byte
	closed chan struct{}
}

func newLink(conn net.Conn) *link {
	// Never more is under way than a collective, a probe and an error report or abort.
	l := &link{conn, bufio.NewReaderSize(conn, 512), make(chan []byte, 8), make(chan struct{})}
	go func() {
		defer close(l.closed)
		for encoded := range l.outbox {
			if encoded == nil {
				break
			}
			_, _ = conn.Write(encoded) // the reader learns of a broken connection
		}
		_ = conn.Close()
	}()
	return l
}

// across adds to a member the address at the other end of the link.
func (l *link) across(m Member) Member {
	if remote, ok := l.conn.RemoteAddr().(*net.TCPAddr); ok {
		m.Address = remote.IP.String()
	}
	return m
}

func (l *link) send(encoded []byte) {
	select {
	case l.outbox <- encoded:
	default:
	}
}

func (l *link) receive() (message, error) { return readMessage(l.reader) }

// close hangs up after what has been sent.
func (l *link) close() {
	_ = l.conn.SetWriteDeadline(time.Now().Add(probeTimeout))
	l.send(nil)
}
