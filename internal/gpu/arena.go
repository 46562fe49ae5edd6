package gpu

import (
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/ginbench/ginbench/internal/gpu/cuda"
	"github.com/ginbench/ginbench/internal/memory/pool"
	"github.com/ginbench/ginbench/internal/sys/failure"
)

// Owner is a rank that takes memory for its kernels.
type Owner struct {
	Context *cuda.Context
	Rank    int
	Guard   bool // canaries around every block
}

// Part is device memory that lasts as long as its arena.
type Part struct {
	Name    string // for the report of a stray write
	Bytes   int
	Address *cuda.Address // where NewArena leaves it
}

// Arena is all of a rank's device memory, in one allocation. A nil one is that of a rank with none.
type Arena struct {
	owner  Owner
	pool   *pool.Arena
	blocks map[cuda.Address]pool.Block
	names  map[pool.Block]string
	unmaps []func() error
}

const (
	gpuPageBytes = 64 << 10 // the unit in which a NIC registers device memory
	guardBytes   = 4096
)

// config makes room for blocks of these sizes, in any order.
func (o Owner) config(memory string, align int, sizes []int) pool.Config {
	config := pool.Config{Layout: pool.Layout{Align: align}}
	if o.Guard {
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
		config.Log = log.New(os.Stderr, fmt.Sprintf("pool: rank %d, %s: ", o.Rank, memory), 0)
	}
	return config
}

func (o Owner) deviceConfig(parts []Part, room int) pool.Config {
	var sizes []int
	for _, part := range parts {
		sizes = append(sizes, part.Bytes)
	}
	if room > 0 {
		sizes = append(sizes, room)
	}
	return o.config("GPU", gpuPageBytes, sizes)
}

// ArenaBytes is the least device memory that NewArena would take.
func (o Owner) ArenaBytes(parts []Part, room int) int {
	return WholeBlocks(o.deviceConfig(parts, room).Shape.Bytes())
}

// NewArena allocates the parts, and keeps room for a later block of so many bytes.
func (o Owner) NewArena(parts []Part, room int) (*Arena, error) {
	return o.newArena(parts, o.deviceConfig(parts, room))
}

// newArenaOfShare is NewArena with a share of the memory that is free beyond spared bytes, if that is more. It halves
// a reservation that fails, down to what NewArena takes.
func (o Owner) newArenaOfShare(parts []Part, room int, share float64, spared int) (*Arena, error) {
	free, err := o.Context.FreeMemory()
	if err != nil {
		return nil, err
	}
	config := o.deviceConfig(parts, room)
	if usable := free - spared; share*float64(usable) > float64(config.Shape.Bytes()) {
		config.Share, config.FreeMemory, config.Least = share, func() int64 { return int64(usable) }, config.Shape.Bytes()
	}
	return o.newArena(parts, config)
}

// shortfall is empty unless the arena has backed off.
func (a *Arena) shortfall() string {
	if a == nil || a.pool.Shape().Bytes() == a.pool.Wanted() {
		return ""
	}
	return fmt.Sprintf("the GPU arena of rank %d got %d of the %d bytes asked for", a.owner.Rank, a.pool.Shape().Bytes(), a.pool.Wanted())
}

func (o Owner) newArena(parts []Part, config pool.Config) (*Arena, error) {
	blocks, err := pool.NewArena(o.reserveOnDevice, config)
	if err != nil {
		return nil, err
	}
	a := &Arena{owner: o, pool: blocks, blocks: map[cuda.Address]pool.Block{}, names: map[pool.Block]string{}}
	for _, part := range parts {
		if *part.Address, err = a.Allocate(part.Name, part.Bytes); err != nil {
			return nil, errors.Join(err, a.Close())
		}
	}
	return a, nil
}

// Allocate goes to the driver only for a block that the arena has no room for. The stream must be idle.
func (a *Arena) Allocate(name string, bytes int) (cuda.Address, error) {
	block, err := a.pool.Allocate(bytes)
	if errors.Is(err, pool.ErrNotNow) || errors.Is(err, pool.ErrNeverFits) {
		block, err = a.pool.AllocateDirect(bytes)
	}
	if err != nil {
		return 0, fmt.Errorf("allocate %s: %w", name, err)
	}
	address := cuda.Address(block.DeviceAddress())
	a.blocks[address], a.names[block] = block, name
	return address, nil
}

// Free undoes Allocate, and checks the block's guards.
func (a *Arena) Free(address cuda.Address) error {
	block := a.blocks[address]
	err := a.blame(a.pool.Free(block))
	delete(a.blocks, address)
	delete(a.names, block)
	return err
}

// CheckGuards finds nothing without Owner.Guard. The stream must be idle.
func (a *Arena) CheckGuards() error { return a.blame(a.pool.CheckGuards()) }

func (a *Arena) blame(err error) error {
	var damage *pool.GuardError
	if !errors.As(err, &damage) {
		return err
	}
	return failure.WrongDataf("a stray write on the GPU of rank %d, beside %s: %w", a.owner.Rank, a.names[damage.Block], err)
}

// Close checks the guards one last time. Peers must have unmapped the arena.
func (a *Arena) Close() error {
	if a == nil {
		return nil
	}
	err := a.unmap()
	for address := range a.blocks {
		err = errors.Join(err, a.Free(address))
	}
	_, closing := a.pool.Close()
	return errors.Join(err, closing)
}
