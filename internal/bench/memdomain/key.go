package memdomain

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// packedKey is signed, because a library would follow a damaged key into any memory.
type packedKey struct {
	Region        fabric.RemoteKey
	Kind          Kind
	Offset, Bytes int // of the handle, in the region
}

func (d *Domain) sign(body []byte) []byte {
	signature := hmac.New(sha256.New, d.secret)
	signature.Write(body)
	return signature.Sum(nil)
}

// Key packs what another rank needs in order to reach the handle's memory.
func (h *Handle) Key() ([]byte, error) {
	d := h.domain
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := h.live(); err != nil {
		return nil, err
	}
	r := h.region
	if err := d.able[r.kind].Key; err != nil {
		return nil, err
	} else if r.invalid {
		return nil, ErrRevoked
	}
	body, err := json.Marshal(packedKey{fabric.RemoteKey{Peer: d.job.Rank(), ID: r.id, Bytes: len(r.bytes), Key: r.Key()}, r.kind, h.offset, h.bytes})
	return append(d.sign(body), body...), err
}

// Remote is memory that a key names.
type Remote struct {
	domain   *Domain
	key      packedKey
	id       fabric.WindowID
	imported fabric.Imported
}

// Unpack takes a key from any rank, this one included.
func (d *Domain) Unpack(packed []byte) (*Remote, error) {
	r := &Remote{domain: d}
	if len(packed) < sha256.Size || !hmac.Equal(packed[:sha256.Size], d.sign(packed[sha256.Size:])) || json.Unmarshal(packed[sha256.Size:], &r.key) != nil {
		return nil, ErrBadKey
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if r.isOwn() && d.regions[r.key.Region.ID] == nil {
		return nil, ErrRevoked
	}
	var err error
	if r.id, err = d.ids.ReserveID(); err != nil {
		return nil, err
	}
	if r.imported, err = d.registrar.Import(r.id, r.key.Region); err != nil {
		d.ids.ReleaseID(r.id)
		return nil, fmt.Errorf("unpack a key of rank %d: %w", r.key.Region.Peer, err)
	}
	d.remotes[r] = struct{}{}
	return r, nil
}

func (r *Remote) isOwn() bool { return r.key.Region.Peer == r.domain.job.Rank() }

// check must be called with the lock held.
func (r *Remote) check(offset, bytes int) error {
	if r.imported == nil {
		return fmt.Errorf("%w: the key has been closed", ErrInvalid)
	} else if r.isOwn() && r.domain.regions[r.key.Region.ID] == nil {
		return ErrRevoked
	}
	return checkRange(offset, bytes, r.key.Bytes)
}

// Pointer gives a range of the memory itself, if its owner is mappable. It lasts until Close.
func (r *Remote) Pointer(offset, bytes int) ([]byte, error) {
	r.domain.mu.Lock()
	defer r.domain.mu.Unlock()
	if err := cmp.Or(r.check(offset, bytes), r.domain.able[r.key.Kind].Pointer); err != nil {
		return nil, err
	}
	whole, err := r.imported.Map()
	if err != nil {
		return nil, err
	}
	return whole[r.key.Offset+offset:][:bytes:bytes], nil
}

// Close releases the key.
func (r *Remote) Close() error {
	d := r.domain
	d.mu.Lock()
	defer d.mu.Unlock()
	imported := r.imported
	if imported == nil {
		return r.check(0, 0)
	}
	r.imported = nil
	delete(d.remotes, r)
	d.ids.ReleaseID(r.id)
	return imported.Close()
}
