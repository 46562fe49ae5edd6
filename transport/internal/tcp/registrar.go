package tcp

import (
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// No NIC holds the pages, so registering is an entry in a table, and making them present.

func (d *domain) Abilities() fabric.Abilities {
	return fabric.Abilities{Foreign: true, HostKeys: true, Lazy: true, Revokes: true, NIC: d.own.Interface}
}

var errNoMapping = fabric.Unsupported("tcp maps no peer's memory")

func (*domain) AllocateMappable(int) (fabric.Buffer, func() error, error) {
	return fabric.Buffer{}, nil, errNoMapping
}

func (d *domain) Pin(id fabric.WindowID, buffer fabric.Buffer, lazily bool) (fabric.Pinned, error) {
	r := &region{&d.regions, id, buffer.Bytes}
	if !lazily {
		if err := sys.Populate(r.memory); err != nil {
			return nil, err
		}
	}
	d.regions.Store(id, r)
	return r, nil
}

func (r *region) Prefetch(offset, bytes int) error { return sys.Populate(r.memory[offset:][:bytes]) }

// imported is the owner's id, which the owner looks up for every frame.
type imported fabric.WindowID

func (*domain) Import(_ fabric.WindowID, key fabric.RemoteKey) (fabric.Imported, error) {
	return imported(key.ID), nil
}

func (i imported) Window() fabric.WindowID { return fabric.WindowID(i) }
func (imported) Map() ([]byte, error)      { return nil, errNoMapping }
func (imported) Close() error              { return nil }
