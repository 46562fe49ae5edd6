package bench

import (
	"cmp"
	"fmt"
	"os"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/hosts"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

func (r *runner) setUp() (err error) {
	// Pinning comes first, so that the windows' pages are taken from the nearest memory.
	if len(r.CPUs) > 0 {
		if err := sys.Pin(r.CPUs[0]); err != nil {
			return err
		}
	}
	needs, config := r.needs(), r.Config
	config.Counters, config.Yield = needs.Counters, r.Yield
	config.ProxyCPUs = r.CPUs[min(config.Contexts, len(r.CPUs)):]
	if config.ArenaBytes > 0 { // gin would settle for less, which is not what the user named
		if err := hosts.CheckMemory(r.allRanks(), config.ArenaBytes); err != nil {
			return fmt.Errorf("an arena of %d bytes for each rank: %w", config.ArenaBytes, err)
		}
	} else if config.ArenaShare == 0 {
		config.ArenaBytes = r.WindowBytes() + broadcastPages*os.Getpagesize()
	}
	asked := r.roomAskedBy(config)
	if r.comm, err = gin.Open(r.Domain, config); err != nil {
		return err
	}
	// This window comes first, so that it is in the arena exactly if it is no larger than the room.
	window, err := r.comm.Allocate(r.WindowBytes())
	if err == nil {
		r.warnOfArena(asked)
		err = r.connectAllRanks()
	}
	if err == nil && r.Backend != nil {
		err = r.Backend.Attach(r.comm, window)
	}
	if err != nil {
		return err
	}
	traits := (*fabric.Handle)(r.Domain).Domain().Traits()
	lanes := make([]kernel.Lane, config.Contexts)
	for i := range lanes {
		lanes[i] = kernel.Lane{Rank: r.comm.Rank(), Job: r.allRanks(), Traits: traits, Comm: r.comm, Context: r.comm.Context(i), Window: window,
			Clock: r.Clock, Yield: r.Yield, Offset: i * needs.WindowBytes, Bytes: needs.WindowBytes}
		lanes[i].Replayer = (*fabric.Handle)(r.Domain).Replayer(i)
	}
	r.pool, err = newWorkerPool(r.Site, r.world, lanes)
	return err
}

func (r *runner) connectAllRanks() (err error) {
	all := r.comm
	if group, split := (*fabric.Handle)(r.Domain).Job().(*fabric.Group); split && r.World != nil {
		if r.world, err = openWorld(r.World, group, r.Yield); err != nil {
			return err
		}
		all = r.world.comm
	}
	r.broadcaster, err = newBroadcaster(all, r.allRanks())
	return err
}

// allRanks is the job, or the whole one if that is split.
func (r *runner) allRanks() fabric.Job { return (*fabric.Handle)(cmp.Or(r.World, r.Domain)).Job() }

// broadcastPages holds the broadcaster's window and a guard on each side.
const broadcastPages = 3

// roomAskedBy must look at free memory before the arena has taken its share.
func (r *runner) roomAskedBy(config gin.Config) int {
	if config.ArenaShare == 0 {
		return config.ArenaBytes
	}
	return int(config.ArenaShare * float64(sys.FreeMemory()) / float64(len(hosts.LocalRanks(r.allRanks()))))
}

func (r *runner) warnOfArena(asked int) {
	if r.comm.Rank() != 0 {
		return
	}
	room, enough := r.comm.ArenaBytes(), asked
	if r.Config.ArenaShare > 0 {
		enough -= asked / 4 // free memory drifts, whereas backing off halves
	}
	if room < enough {
		r.observer.Warn(fmt.Sprintf("the arena got %d of the %d bytes asked for", room, asked))
	}
	if room < r.WindowBytes() {
		r.observer.Warn(fmt.Sprintf("the window of %d bytes does not fit the arena's %d, and is registered by itself", r.WindowBytes(), room))
	}
}
