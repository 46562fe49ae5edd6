package gin

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"math/bits"
	"os"

	"github.com/ginbench/ginbench/internal/memory/pool"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/failure"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

const defaultArenaBytes = 128 << 10

// ArenaBytes is the room that the arena got for the caller's windows: the size of the largest window
// that fits while there is no other. It is the same on every rank, and does not change.
func (c *Comm) ArenaBytes() int { return c.room }

// CheckGuards fails if anything has written just before or after one of this rank's windows of host
// memory. It is not collective. Without Config.Guard it finds nothing.
func (c *Comm) CheckGuards() error {
	if c.arena == nil {
		return errClosed
	}
	if err := c.arena.CheckGuards(); err != nil {
		return failure.WrongDataf("a stray write on rank %d: %w", c.rank, err)
	}
	return nil
}

// openArena reserves the arena, and takes the control window from it.
func (c *Comm) openArena(controlBytes int) error {
	layout := pool.Layout{Align: os.Getpagesize()}
	if c.config.Guard {
		layout.Guard = layout.Align // which alignment would spend anyway
	}
	// A build with a memory checker has redzones of its own, and so other offsets.
	overhead := layout.Overhead()
	if err := c.agreeOn("page sizes or memory checkers", fmt.Sprintf("pages of %d bytes with %d of redzones", layout.Align, overhead), nil); err != nil {
		return err
	}
	room, err := c.agreeOnRoom()
	if err != nil {
		return err
	}
	shape := pool.ShapeFor(controlBytes+room, layout.Align)
	// One more top block makes up for what rounding takes from small windows.
	shape.Tops = shape.TopsFor(controlBytes+overhead) + shape.TopsFor(room+overhead) + min(shape.Depth, 1)
	if os.Getenv("GINBENCH_POOL_LOG") == "1" {
		c.log = log.New(os.Stderr, fmt.Sprintf("pool: rank %d: ", c.rank), 0)
	}
	c.arena, err = pool.NewArena(c.reserve, pool.Config{Layout: layout, Shape: shape, Least: controlBytes + overhead, Log: c.log})
	if err != nil {
		return fmt.Errorf("allocate the arena: %w", err)
	}
	shape = c.arena.Shape()
	c.room = max(0, (shape.Tops-shape.TopsFor(controlBytes+overhead))*shape.TopBytes()-overhead)
	c.control, err = c.Allocate(controlBytes)
	return err
}

// agreeOnRoom returns the room to ask for, given the rank that can spare the least.
func (c *Comm) agreeOnRoom() (int, error) {
	// Without their low bits many ranks' figures are equal, and the job sends equal parts only once.
	free := uint64(sys.FreeMemory())
	dropped := max(bits.Len64(free)-8, 0)
	parts, err := c.AllGather(binary.LittleEndian.AppendUint64(nil, free>>dropped<<dropped))
	if err != nil {
		return 0, err
	}
	ranksOn := map[string]uint64{}
	for rank := range c.size {
		ranksOn[c.job.Host(rank)]++
	}
	portion := uint64(pool.MaxBytes)
	for rank, part := range parts {
		if len(part) != 8 {
			return 0, fmt.Errorf("rank %d did not say how much memory it has", rank)
		}
		portion = min(portion, binary.LittleEndian.Uint64(part)/ranksOn[c.job.Host(rank)])
	}
	if c.config.ArenaShare > 0 {
		return int(c.config.ArenaShare * float64(portion)), nil
	}
	if room := cmp.Or(c.config.ArenaBytes, defaultArenaBytes); room <= int(portion) {
		return room, nil
	}
	// Trying would not fail cleanly: each rank of a host would see enough memory, and together they
	// would exhaust it.
	return int(portion / 2), nil
}

// reserve is the arena's source. It is collective, and fails on every rank or on none.
func (c *Comm) reserve(size int) (pool.Backing, error) {
	r, err := c.register(func(id fabric.WindowID) (fabric.Region, error) { return c.handle.Domain().Allocate(id, size) })
	if err != nil {
		return nil, err
	}
	return r, nil
}

// registration is memory that the transport knows by one id: the arena, or a window outside it.
type registration struct {
	pool.HostBytes
	comm   *Comm
	id     fabric.WindowID
	region fabric.Region
}

func (c *Comm) register(makeRegion func(fabric.WindowID) (fabric.Region, error)) (*registration, error) {
	if err := c.job.Err(); err != nil {
		return nil, err
	}
	id, err := c.handle.ReserveID()
	if err != nil {
		return nil, err
	}
	r := &registration{comm: c, id: id}
	var key []byte
	err = c.alone(func() error {
		region, err := makeRegion(id)
		if err == nil {
			r.region, r.HostBytes, key = region, region.Bytes(), region.Key()
		}
		return err
	})
	keys, err := fabric.Agree(c.AllGather, key, err)
	if err == nil {
		_, err = fabric.Agree(c.AllGather, nil, c.alone(func() error { return r.region.Attach(keys) }))
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *registration) Close() (err error) {
	if r.region != nil {
		err = r.comm.alone(r.region.Close)
	}
	r.comm.handle.ReleaseID(r.id)
	return err
}
