package hostprobe

import (
	"os"
	"strconv"
	"strings"
	"time"
)

// The kernel gives steal time in hundredths of a second, so a shorter interval would say little.
const stealTick, minInterval = 10 * time.Millisecond, 40 * time.Millisecond

// stolenMeter adds up the time that the hypervisor took from a CPU, and that the calling thread was kept waiting for it.
// Time asleep is not counted, since it is the benchmark's own doing.
type stolenMeter struct {
	cpu       int
	sharesCPU bool // with other ranks, so that waiting for it is the benchmark's doing too
	bareMetal bool // nothing has been stolen since boot, which spares reading /proc/stat, slow on a large host

	read            time.Time
	total           time.Duration // at that time
	stolen, elapsed time.Duration // since take
	share           *float64
}

func (m *stolenMeter) update() {
	now := time.Now()
	if now.Sub(m.read) < minInterval {
		return
	}
	var total time.Duration
	if !m.bareMetal {
		stat, _ := os.ReadFile("/proc/stat")
		total, m.bareMetal = stealOf(string(stat), "cpu"+strconv.Itoa(m.cpu)), stealOf(string(stat), "cpu") == 0
	}
	if !m.sharesCPU {
		stat, absent := os.ReadFile("/proc/thread-self/schedstat")
		if absent != nil && m.bareMetal {
			m.read = now
			return // nothing is known
		}
		total += timeAt(string(stat), 1, time.Nanosecond)
	}
	if !m.read.IsZero() {
		m.stolen, m.elapsed = m.stolen+total-m.total, m.elapsed+now.Sub(m.read)
	}
	m.read, m.total = now, total
}

// take gives the share since it was last called, or the share before that if no interval has ended since.
func (m *stolenMeter) take() *float64 {
	if m.elapsed > 0 {
		share := min(max(float64(m.stolen)/float64(m.elapsed), 0), 1)
		m.share, m.stolen, m.elapsed = &share, 0, 0
	}
	return m.share
}

func stealOf(stat, cpu string) time.Duration {
	for line := range strings.Lines(stat) {
		if strings.HasPrefix(line, cpu+" ") {
			return timeAt(line, 8, stealTick)
		}
	}
	return 0
}

func timeAt(line string, index int, unit time.Duration) time.Duration {
	fields := strings.Fields(line)
	if index >= len(fields) {
		return 0
	}
	number, _ := strconv.ParseInt(fields[index], 10, 64)
	return time.Duration(number) * unit
}
