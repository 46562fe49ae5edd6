package sys

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"golang.org/x/sys/unix"
)

func TestTicksAgreeWithTheSystemClock(t *testing.T) {
	clock := MeasureClock()
	ticks0, ns0 := simultaneousReadings()
	time.Sleep(30 * time.Millisecond)
	ticks1, ns1 := simultaneousReadings()
	if ratio := float64(ticks1-ticks0) * clock.NsPerTick / float64(ns1-ns0); math.Abs(ratio-1) > 0.01 {
		t.Errorf("ticks run at %.4f of the system clock: %+v", ratio, clock)
	}
	if clock.CostNs <= 0 || clock.ResolutionNs <= 0 {
		t.Errorf("cost and resolution must be positive: %+v", clock)
	}
}

func TestStepOfAClock(t *testing.T) {
	for _, step := range []float64{1, 2, 24.45, 40} {
		var intervals []int64
		for i := range 2000 {
			intervals = append(intervals, int64(float64(i+3+i%13)*step)-int64(float64(i)*step))
		}
		if got := stepOf(intervals); math.Abs(got-step) >= 1 {
			t.Errorf("a step of %v was measured as %v", step, got)
		}
	}
}

func TestSpinWhileIsBounded(t *testing.T) {
	word := uint64(7)
	SpinWhile(&word, 7, 100)
	SpinWhile(&word, 8, math.MaxInt)
	if word != 7 {
		t.Errorf("spinning changed the word to %d", word)
	}
}

func TestFreeMemoryRespectsCgroups(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  int64
	}{
		"no limit": {map[string]string{"proc/self/cgroup": "0::/a\n", "sys/fs/cgroup/a/memory.max": "max\n"}, 1 << 20},
		"version 2, limit on an ancestor": {map[string]string{
			"proc/self/cgroup":                 "0::/job/task\n",
			"sys/fs/cgroup/job/memory.max":     "5000\n",
			"sys/fs/cgroup/job/memory.current": "3000\n",
			"sys/fs/cgroup/job/memory.stat":    "anon 2500\ninactive_file 400\nactive_file 100\n",
		}, 2500},
		"version 1 in a container": {map[string]string{
			"proc/self/cgroup":                           "4:memory:/outside/name\n0::/\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "9000\n",
			"sys/fs/cgroup/memory/memory.usage_in_bytes": "1000\n",
		}, 8000},
	} {
		root := fstest.MapFS{"proc/meminfo": {Data: []byte("MemTotal: 4096 kB\nMemAvailable:    1024 kB\n")}}
		for file, text := range c.files {
			root[file] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := freeMemory(root); got != c.want {
			t.Errorf("%s: %d bytes free, want %d", name, got, c.want)
		}
	}
}

func TestSegmentIsPrivateAndCannotShrink(t *testing.T) {
	segment, err := NewSegment(5<<20 + 1)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = segment.Close() }()
	if info, err := segment.File.Stat(); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("mode %v, error %v", info.Mode(), err)
	}
	if segment.File.Truncate(0) == nil {
		t.Error("the segment could be truncated under its mappings")
	}
	if _, err := NewSegment(1 << 50); err == nil || !strings.Contains(err.Error(), "1125899906842624 bytes needed") {
		t.Errorf("a petabyte gave %v", err)
	}
}

func TestCopyMatchesTheBuiltIn(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	memory := make([]byte, 3<<20)
	for trial := range 40 {
		for i := 0; i < len(memory); i += 8 {
			*Word(memory, i) = random.Uint64()
		}
		bytes := []int{0, 8, 13, largeCopy + random.IntN(300), 1<<20 + random.IntN(300)}[min(trial%8, 4)]
		to, from := random.IntN(len(memory)-bytes), random.IntN(len(memory)-bytes) // they may overlap
		expected := slices.Clone(memory)
		copy(expected[to:][:bytes], expected[from:][:bytes])
		Copy(memory[to:][:bytes], memory[from:][:bytes])
		if !slices.Equal(memory, expected) {
			t.Fatalf("%d bytes from %d to %d", bytes, from, to)
		}
	}
}

func TestTicksWithoutTheCounter(t *testing.T) {
	defer func(was bool) { useCounter = was }(useCounter)
	useCounter = false
	monotonic := func() int64 {
		var now unix.Timespec
		_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
		return now.Nano()
	}
	if before, ticks, after := monotonic(), Ticks(), monotonic(); ticks < before || ticks > after {
		t.Errorf("%d is not between %d and %d", ticks, before, after)
	}
}
