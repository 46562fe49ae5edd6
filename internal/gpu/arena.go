package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/ginbench/ginbench/internal/memory/pool"
	"github.com/ginbench/ginbench/internal/sys/failure"
)

// Part is device memory that lasts as long as its arena.
type Part struct {
	Name    string // for the report of a stray write
	Bytes   int
	Address *Address // where the arena leaves it
}

// Arena is all of a rank's device memory, in one allocation. A nil one is that of a rank with none.
type Arena struct {
	rank   int
	pool   *pool.Arena
	blocks map[Address]pool.Block
	names  map[pool.Block]string
}

const (
	gpuPageBytes = 64 << 10 // the unit in which a NIC registers device memory
	guardBytes   = 4096
)

// poolConfig makes room for blocks of these sizes, in any order.
func (s *Session) poolConfig(memory string, align int, sizes []int) pool.Config {
	config := pool.Config{Layout: pool.Layout{Align: align}}
	if s.Guard {
		config.Guard = guardBytes
	}
	total := 0
	for _, size := range sizes {
		total += size + config.Overhead()
	}
	config.Shape = pool.ShapeFor(total, align)
	config.Shape.Tops = 0
	for _, size := range sizes {
		config.Shape.Tops += config.Shape.TopsFor(size + config.Overhead())
	}
	if os.Getenv("GINBENCH_POOL_LOG") == "1" {
		config.Log = log.New(os.Stderr, fmt.Sprintf("pool: rank %d, %s: ", s.Job.Rank(), memory), 0)
	}
	return config
}

func (s *Session) deviceConfig(parts []Part, room int) pool.Config {
	var sizes []int
	for _, part := range parts {
		sizes = append(sizes, part.Bytes)
	}
	if room > 0 {
		sizes = append(sizes, room)
	}
	return s.poolConfig("GPU", gpuPageBytes, sizes)
}

// CheckRoom fails unless the GPU has room for an arena, and for NCCL to take ncclBytes beside it. It is collective.
func (s *Session) CheckRoom(parts []Part, room, ncclBytes int) (err error) {
	if s.Launches() {
		err = s.context.CheckMemory(WholeBlocks(s.deviceConfig(parts, room).Shape.Bytes()) + ncclBytes)
	}
	return Agree(s.Job, err)
}

// AllocateArena allocates the parts, and keeps room for a later block of so many bytes. It is collective.
func (s *Session) AllocateArena(parts []Part, room, ncclBytes int) (err error) {
	if err := s.CheckRoom(parts, room, ncclBytes); err != nil {
		return fmt.Errorf("%w; %w", err, errTooLarge)
	}
	var shortfall string
	if s.Launches() {
		s.Arena, err = s.newArenaOfShare(parts, room, ncclBytes)
	}
	if a := s.Arena; a != nil && a.pool.Shape().Bytes() != a.pool.Wanted() {
		shortfall = fmt.Sprintf("the GPU arena of rank %d got %d of the %d bytes asked for", a.rank, a.pool.Shape().Bytes(), a.pool.Wanted())
	}
	shortfalls, err := Share(s.Job, shortfall, err)
	if first := cmp.Or(shortfalls...); first != "" {
		s.Warn(first)
	}
	return err
}

// newArenaOfShare takes ArenaShare of the memory that NCCL leaves free, if that is more than the parts need.
// The pool halves a reservation that fails, down to what they need.
func (s *Session) newArenaOfShare(parts []Part, room, ncclBytes int) (*Arena, error) {
	free, err := s.context.FreeMemory()
	if err != nil {
		return nil, err
	}
	config := s.deviceConfig(parts, room)
	if usable := free - ncclBytes; s.ArenaShare*float64(usable) > float64(config.Shape.Bytes()) {
		config.Share, config.FreeMemory, config.Least = s.ArenaShare, func() int64 { return int64(usable) }, config.Shape.Bytes()
	}
	return s.newArena(parts, config)
}

func (s *Session) newArena(parts []Part, config pool.Config) (*Arena, error) {
	blocks, err := pool.NewArena(s.reserveOnDevice, config)
	if err != nil {
		return nil, err
	}
	a := &Arena{rank: s.Job.Rank(), pool: blocks, blocks: map[Address]pool.Block{}, names: map[pool.Block]string{}}
	for _, part := range parts {
		if *part.Address, err = a.Allocate(part.Name, part.Bytes); err != nil {
			return nil, errors.Join(err, a.close())
		}
	}
	return a, nil
}

// Allocate goes to the driver only for a block that the arena has no room for. The stream must be idle.
func (a *Arena) Allocate(name string, bytes int) (Address, error) {
	block, err := a.pool.Allocate(bytes)
	if errors.Is(err, pool.ErrNotNow) || errors.Is(err, pool.ErrNeverFits) {
		block, err = a.pool.AllocateDirect(bytes)
	}
	if err != nil {
		return 0, fmt.Errorf("allocate %s: %w", name, err)
	}
	address := Address(block.DeviceAddress())
	a.blocks[address], a.names[block] = block, name
	return address, nil
}

// Free undoes Allocate, and checks the block's guards.
func (a *Arena) Free(address Address) error {
	block := a.blocks[address]
	err := a.blame(a.pool.Free(block))
	delete(a.blocks, address)
	delete(a.names, block)
	return err
}

func (a *Arena) blame(err error) error {
	var damage *pool.GuardError
	if !errors.As(err, &damage) {
		return err
	}
	return failure.WrongDataf("a stray write on the GPU of rank %d, beside %s: %w", a.rank, a.names[damage.Block], err)
}

// close checks the guards one last time. Peers must have unmapped the arena.
func (a *Arena) close() (err error) {
	if a == nil {
		return nil
	}
	for address := range a.blocks {
		err = errors.Join(err, a.Free(address))
	}
	_, closing := a.pool.Close()
	return errors.Join(err, closing)
}
