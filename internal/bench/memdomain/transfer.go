package memdomain

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// channel moves data by keys, one transfer at a time. It exists so that keys can be tried, not for speed.
type channel struct {
	endpoint fabric.Endpoint // nil where keys are used only through pointers
	err      error
}

const channelDepth = 4

// close also tells the peers, which would otherwise wait for an answer.
func (c *channel) close(reason error) (err error) {
	if c.endpoint != nil && c.err == nil {
		err = c.endpoint.Close()
	}
	c.err = cmp.Or(c.err, reason)
	return err
}

// ErrNoAnswer ends a transfer that made no progress within the job's timeout.
var ErrNoAnswer = errors.New("no answer")

// Get fills all of a handle's memory from an offset of the remote memory. Some transports need the
// owner to be in AllGather, or in a transfer of its own.
func (r *Remote) Get(offset int, into *Handle) error { return r.transfer(fabric.Get, offset, into) }

// Put is the other way round, and returns when the data has landed.
func (r *Remote) Put(offset int, from *Handle) error { return r.transfer(fabric.Put, offset, from) }

func (r *Remote) transfer(kind fabric.Kind, offset int, local *Handle) error {
	d := r.domain
	d.mu.Lock()
	defer d.mu.Unlock()
	if local == nil || local.domain != d {
		return fmt.Errorf("%w: the handle is not of this domain", ErrInvalid)
	}
	if err := cmp.Or(local.live(), r.check(offset, local.bytes), d.channel.err); err != nil {
		return err
	}
	if d.abilities.Pointers && d.abilities.Revokes { // a mapping would outlive the registration
		if _, err := r.imported.Map(); err != nil {
			return err
		}
	}
	if d.channel.endpoint == nil {
		return r.copy(kind, offset, local)
	}
	ops := []fabric.Op{{Kind: kind, Peer: int32(r.key.Region.Peer), Window: r.imported.Window(), Offset: r.key.Offset + offset,
		LocalWindow: local.region.id, LocalOffset: local.offset, Bytes: local.bytes}}
	err := d.carryOut(ops[:1])
	if kind == fabric.Put && err == nil { // fetching its first byte back, in order, shows that it has landed
		ops[0].Kind, ops[0].Order, ops[0].Bytes = fabric.Get, fabric.AfterAll, 1
		err = d.carryOut(ops)
	}
	if err != nil {
		_ = d.channel.close(err)
	}
	return err
}

func (d *Domain) carryOut(ops []fabric.Op) error {
	for moved := time.Now(); ; sys.Yield() {
		if len(ops) > 0 {
			accepted, err := d.channel.endpoint.Post(ops)
			ops = ops[accepted:]
			if err != nil {
				return err
			}
		}
		progress, err := d.channel.endpoint.Poll()
		if err = cmp.Or(err, d.job.Err()); err != nil || progress.Completed > 0 {
			return err
		}
		if timeout := d.job.Timeout(); progress.Moved {
			moved = time.Now()
		} else if timeout > 0 && time.Since(moved) > timeout {
			return fmt.Errorf("%w within %v", ErrNoAnswer, timeout)
		}
	}
}

// copy is transfer through the pointer.
func (r *Remote) copy(kind fabric.Kind, offset int, local *Handle) error {
	whole, err := r.imported.Map()
	if err != nil {
		return err
	}
	d, theirs, ours, carried := r.domain, whole[r.key.Offset+offset:], local.region.bytes[local.offset:], make([]byte, local.bytes)
	fromKind, from, toKind, to := local.region.kind, ours, r.key.Kind, theirs
	if kind == fabric.Get {
		fromKind, from, toKind, to = toKind, to, fromKind, from
	}
	if err := d.Read(fromKind, carried, from); err != nil {
		return err
	}
	return d.Write(toKind, to, carried)
}

// AllGather is the job's, while peers' transfers are served.
func (d *Domain) AllGather(part []byte) ([][]byte, error) {
	return fabric.GatherWhile(d.job, part, func() bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.channel.endpoint == nil || d.channel.err != nil {
			return false
		}
		progress, err := d.channel.endpoint.Poll()
		if err != nil { // a peer has used a bad key, and will hear of it
			_ = d.channel.close(err)
		}
		return progress.Moved
	})
}
