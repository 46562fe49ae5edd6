package shm

import (
	"encoding/binary"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// Registering offers the file beneath the memory to peers, and makes its pages present.

// Abilities implements fabric.Registrar.
func (*Domain) Abilities() fabric.Abilities {
	return fabric.Abilities{HostKeys: true, Pointers: true, Lazy: true, Revokes: true}
}

// AllocateMappable implements fabric.Registrar.
func (*Domain) AllocateMappable(size int) (fabric.Buffer, func() error, error) {
	segment, err := sys.NewSegment(size)
	if err != nil {
		return fabric.Buffer{}, nil, err
	}
	return fabric.Buffer{Bytes: segment.Bytes, Device: fabric.OnHost, File: segment.File}, segment.Close, nil
}

type pinned struct {
	*region
	offset int
}

// Pin implements fabric.Registrar.
func (d *Domain) Pin(id fabric.WindowID, buffer fabric.Buffer, lazily bool) (fabric.Pinned, error) {
	if !lazily {
		if err := sys.Populate(buffer.Bytes); err != nil {
			return nil, err
		}
	}
	r := &region{domain: d, id: id, segment: &sys.Segment{File: buffer.File, Bytes: buffer.Bytes}}
	d.regions.Store(id, r)
	return pinned{r, buffer.Offset}, nil
}

func (p pinned) Key() []byte { return binary.LittleEndian.AppendUint64(nil, uint64(p.offset)) }

func (p pinned) Prefetch(offset, bytes int) error { return sys.Populate(p.Bytes()[offset:][:bytes]) }

func (p pinned) Close() error {
	p.withdraw()
	return nil
}

type imported struct {
	*region
	key     fabric.RemoteKey
	mapping []byte
}

// Import implements fabric.Registrar.
func (d *Domain) Import(id fabric.WindowID, key fabric.RemoteKey) (fabric.Imported, error) {
	if !d.Shares(key.Peer, d.job.Rank()) {
		return nil, fabric.Unsupported("rank %d shares no memory with this one", key.Peer)
	}
	offset := int(binary.LittleEndian.Uint64(key.Key))
	mapping, err := d.borrow(key.Peer, key.ID, offset+key.Bytes)
	if err != nil {
		return nil, err
	}
	r := &region{domain: d, id: id, peers: make([][]byte, d.job.Size())}
	r.peers[key.Peer] = mapping[offset:][:key.Bytes]
	d.regions.Store(id, r)
	return imported{r, key, mapping}, nil
}

func (i imported) Window() fabric.WindowID { return i.id }

// Map asks the owner again, since nothing can take a mapping back.
func (i imported) Map() ([]byte, error) {
	again, err := i.domain.borrow(i.key.Peer, i.key.ID, len(i.mapping))
	if err != nil {
		return nil, err
	}
	return i.peers[i.key.Peer], sys.Unmap(again)
}

func (i imported) Close() error {
	i.withdraw()
	return sys.Unmap(i.mapping)
}
