package shm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"

	"github.com/ginbench/ginbench/internal/fabric"
	"github.com/ginbench/ginbench/internal/handshake"
	"github.com/ginbench/ginbench/internal/sys"
)

// findGroups has each rank name the lowest rank whose socket it can reach.
func (d *Domain) findGroups() error {
	lowest, failure := d.lowestNeighbour()
	parts, err := fabric.Agree(d.job.AllGather, binary.LittleEndian.AppendUint32(nil, uint32(lowest)), failure)
	for _, part := range parts {
		d.groups = append(d.groups, int(binary.LittleEndian.Uint32(part)))
	}
	return err
}

func (d *Domain) lowestNeighbour() (int, error) {
	for peer := range d.job.Rank() {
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
	ctx, cancel := fabric.Patience(d.job)
	defer cancel()
	conn, err := handshake.Dial(ctx, "unix", string(d.sockets[peer]), d.key)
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
		return nil, errors.New("no descriptor came: too many open files?")
	}
	fds, err := syscall.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	defer func() { _ = syscall.Close(fds[0]) }()
	return sys.Map(fds[0], size)
}
