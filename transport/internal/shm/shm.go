package shm

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/handshake"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// Domain is a fabric.Domain that reaches this rank's neighbours, and no other ranks.
type Domain struct {
	job      fabric.Job
	key      []byte
	listener net.Listener
	naming   []byte // the secret from which the name of each rank's socket follows
	groups   []int  // by rank, the lowest rank that it shares memory with
	regions  fabric.Table[region]
	lending  sync.RWMutex // keeps a segment open while it is being handed over
}

// Open finds out, collectively, which ranks share memory.
func Open(job fabric.Job) (*Domain, error) {
	d := &Domain{job: job, key: job.Key("shm")}
	if err := d.agreeOnNaming(); err != nil {
		return nil, err
	}
	var err error
	if d.listener, err = net.Listen("unix", d.socket(job.Rank())); err == nil {
		go handshake.Serve(d.listener, d.key, d.lend, func(err error) { fabric.Abandon(job, fmt.Errorf("shm: %w", err)) })
	}
	if err = d.findGroups(err); err != nil {
		_ = d.Close()
		return nil, err
	}
	return d, nil
}

// Shares reports whether two ranks can map each other's memory.
func (d *Domain) Shares(a, b int) bool { return d.groups[a] == d.groups[b] }

// Groups is the number of sets of ranks that share memory.
func (d *Domain) Groups() int { return len(slices.Compact(slices.Sorted(slices.Values(d.groups)))) }

// Traits implements fabric.Domain.
func (d *Domain) Traits() fabric.Traits {
	return fabric.Traits{Name: "shm", Mapped: d.Groups() == 1, Ordered: true, Passive: true}
}

// Close implements fabric.Domain.
func (d *Domain) Close() error {
	if d.listener == nil {
		return nil
	}
	return d.listener.Close()
}

type region struct {
	domain  *Domain
	id      fabric.WindowID
	segment *sys.Segment
	peers   [][]byte
}

// Allocate implements fabric.Domain.
func (d *Domain) Allocate(id fabric.WindowID, size int) (fabric.Region, error) {
	segment, err := sys.NewSegment(size)
	if err != nil {
		return nil, err
	}
	r := &region{d, id, segment, make([][]byte, d.job.Size())}
	r.peers[d.job.Rank()] = segment.Bytes
	d.regions.Store(id, r)
	return r, nil
}

func (r *region) Bytes() []byte          { return r.segment.Bytes }
func (r *region) Key() []byte            { return nil }
func (r *region) Mapped(peer int) []byte { return r.peers[peer] }

func (r *region) Attach([][]byte) (err error) {
	d := r.domain
	for distance := range r.peers {
		peer := (d.job.Rank() + distance) % len(r.peers) // so that not all call on one rank at once
		if r.peers[peer] == nil && d.Shares(peer, d.job.Rank()) {
			if r.peers[peer], err = d.borrow(peer, r.id, len(r.Bytes())); err != nil {
				return fmt.Errorf("map the memory of rank %d: %w", peer, err)
			}
		}
	}
	return nil
}

func (r *region) withdraw() {
	r.domain.lending.Lock()
	defer r.domain.lending.Unlock()
	r.domain.regions.Delete(r.id)
}

func (r *region) Close() (err error) {
	r.withdraw()
	for peer, memory := range r.peers {
		if memory != nil && peer != r.domain.job.Rank() {
			err = errors.Join(err, sys.Unmap(memory))
		}
	}
	return errors.Join(err, r.segment.Close())
}
