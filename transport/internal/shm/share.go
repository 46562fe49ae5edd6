package shm

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"syscall"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/handshake"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// agreeOnNaming lets every rank work out the others' sockets, which no outsider can foresee.
func (d *Domain) agreeOnNaming() error {
	var nonce []byte
	if d.job.Rank() == 0 {
		nonce = []byte(rand.Text())
	}
	nonces, err := fabric.Agree(d.job.AllGather, nonce, nil)
	if err == nil {
		d.naming = handshake.Derive(d.key, "sockets "+string(nonces[0]))
	}
	return err
}

func (d *Domain) socket(rank int) string {
	return "@ginbench-" + hex.EncodeToString(handshake.Derive(d.naming, strconv.Itoa(rank))[:12])
}

// findGroups has each rank name the lowest rank whose socket it can reach. failure is that of listening.
func (d *Domain) findGroups(failure error) error {
	boot := sys.BootID()
	kernels, err := fabric.Agree(d.job.AllGather, []byte(boot[:min(len(boot), 8)]), failure)
	if err != nil {
		return err
	}
	lowest, failure := d.lowestNeighbour(kernels)
	parts, err := fabric.Agree(d.job.AllGather, binary.LittleEndian.AppendUint32(nil, uint32(lowest)), failure)
	for _, part := range parts {
		d.groups = append(d.groups, int(binary.LittleEndian.Uint32(part)))
	}
	return err
}

// lowestNeighbour passes over the ranks that are known to run on another kernel.
func (d *Domain) lowestNeighbour(kernels [][]byte) (int, error) {
	own := kernels[d.job.Rank()]
	for peer, theirs := range kernels[:d.job.Rank()] {
		if len(own) > 0 && len(theirs) > 0 && !bytes.Equal(own, theirs) {
			continue
		}
		conn, err := d.dial(peer)
		if err == nil {
			return peer, conn.Close()
		}
		if !errors.Is(err, syscall.ECONNREFUSED) {
			return 0, fmt.Errorf("reach rank %d: %w", peer, err)
		}
	}
	return d.job.Rank(), nil
}

func (d *Domain) dial(peer int) (*net.UnixConn, error) {
	ctx, cancel := fabric.WithTimeout(d.job)
	defer cancel()
	conn, err := handshake.DialWithRetry(ctx, "unix", d.socket(peer), d.key)
	if err != nil {
		return nil, err
	}
	deadline, _ := ctx.Deadline()
	return conn.(*net.UnixConn), conn.SetDeadline(deadline)
}

// lend answers a request for a window with the descriptor of its segment, or by hanging up.
func (d *Domain) lend(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	var id [4]byte
	if _, err := io.ReadFull(conn, id[:]); err != nil {
		return
	}
	d.lending.RLock()
	defer d.lending.RUnlock()
	if r := d.regions.Load(fabric.WindowID(binary.LittleEndian.Uint32(id[:]))); r != nil && r.segment != nil {
		_, _, _ = conn.(*net.UnixConn).WriteMsgUnix([]byte{0}, syscall.UnixRights(int(r.segment.File.Fd())), nil)
	}
}

func (d *Domain) borrow(peer int, id fabric.WindowID, size int) ([]byte, error) {
	conn, err := d.dial(peer)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	if _, err := conn.Write(binary.LittleEndian.AppendUint32(nil, uint32(id))); err != nil {
		return nil, err
	}
	control := make([]byte, syscall.CmsgSpace(4))
	answer, length, _, _, err := conn.ReadMsgUnix(make([]byte, 1), control)
	if answer == 0 && (err == nil || errors.Is(err, io.EOF)) {
		return nil, fabric.ErrRevoked
	} else if err != nil {
		return nil, err
	}
	messages, _ := syscall.ParseSocketControlMessage(control[:length])
	if len(messages) == 0 {
		return nil, fmt.Errorf("receive a descriptor: %w", syscall.EMFILE) // for which the kernel drops it
	}
	fds, err := syscall.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	defer func() { _ = syscall.Close(fds[0]) }()
	return sys.Map(fds[0], size)
}
