package hostprobe

import (
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// patience is the longest that one pass of the flag may take, with the wait for the partner. Ranks leave a barrier
// closer together than this, unless one has lost its CPU.
const patience = 200 * time.Microsecond

// Each batch has a pair of cache lines to itself, since a line's address decides how far it travels.
const lineBytes, flagBytes = 128, 2 * lineBytes * (batches + 1)

// flag is a page that two ranks of a host share. One leads, and the other answers.
type flag struct {
	page   []byte
	leads  bool
	passes uint64
	wasted time.Duration // on passes that were given up
}

// offer is a System V segment, which any process of its namespace can attach by number.
type offer struct {
	Namespace string // empty if the rank has no segment
	ID        int
}

// A rank's role is one of these, or the segment of the rank that it answers.
const alone, leader = -1, -2

// openFlag pairs the willing ranks of each host in order. A rank that is left over, or that the kernel refuses a segment, has no flag.
func openFlag(job fabric.Job, willing bool) (*flag, error) {
	var own offer
	var page []byte
	if namespace, unknown := os.Readlink("/proc/self/ns/ipc"); willing && unknown == nil && sys.BootID() != "" {
		own.ID, page = newSegment()
		if page != nil {
			own.Namespace = sys.BootID() + namespace
		}
	}
	roles, err := fabric.AllReduce(job, own, pairUp)
	if err != nil {
		return nil, err
	}
	role := roles[job.Rank()]
	if role == leader {
		return &flag{page: page, leads: true}, nil
	}
	if page != nil {
		_ = unix.SysvShmDetach(page)
	}
	if role != alone {
		if theirs, refused := unix.SysvShmAttach(role, 0, 0); refused == nil {
			return &flag{page: theirs}, nil
		}
	}
	return nil, nil
}

// newSegment removes the segment at once, so that it cannot outlive the ranks. Linux lets others attach it until then.
func newSegment() (id int, page []byte) {
	id, err := unix.SysvShmGet(unix.IPC_PRIVATE, flagBytes, unix.IPC_CREAT|0o600)
	if err != nil {
		return 0, nil
	}
	page, _ = unix.SysvShmAttach(id, 0, 0)
	_, _ = unix.SysvShmCtl(id, unix.IPC_RMID, nil)
	return id, page
}

func pairUp(offers []offer) []int {
	roles, waiting := make([]int, len(offers)), map[string]int{}
	for rank, o := range offers {
		roles[rank] = alone
		if first, found := waiting[o.Namespace]; found {
			roles[first], roles[rank] = leader, offers[first].ID
			delete(waiting, o.Namespace)
		} else if o.Namespace != "" {
			waiting[o.Namespace] = rank
		}
	}
	return roles
}

// pass gives the ticks of one hop. Either rank may give up at any point, since no pass has the values of another.
func (f *flag) pass(keepMoving func()) (ticks float64, passed bool) {
	if f == nil {
		return 0, false
	}
	f.passes++
	if !affordable(f.wasted) {
		return 0, false
	}
	began, value := time.Now(), f.passes<<16
	roundTrip := func(pair int, idle func()) bool {
		value++
		ask, answer := sys.Word(f.page, 2*pair*lineBytes), sys.Word(f.page, (2*pair+1)*lineBytes)
		if f.leads {
			atomic.StoreUint64(ask, value)
			return await(answer, value, began, idle)
		}
		if !await(ask, value, began, idle) {
			return false
		}
		atomic.StoreUint64(answer, value)
		return true
	}
	// The second meeting shows that neither is still inside keepMoving.
	if roundTrip(batches, keepMoving) && roundTrip(batches, func() {}) {
		ticks = ticksOf(func(batch int) bool { return roundTrip(batch, func() {}) }) / 2
	}
	if ticks == 0 {
		f.wasted += time.Since(began)
	}
	return ticks, ticks > 0
}

func await(word *uint64, value uint64, began time.Time, idle func()) bool {
	for polls := 1; atomic.LoadUint64(word) != value; polls++ {
		sys.Pause()
		if polls%128 == 0 {
			if time.Since(began) > patience {
				return false
			}
			idle()
		}
	}
	return true
}
