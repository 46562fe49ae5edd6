package sys

import (
	"math"
	"slices"
	"time"
	_ "unsafe" // for linkname
)

// The CPU's counter is used only when the kernel itself keeps time by it, which means that the
// kernel found it steady and equal on every core.
var (
	clockSource = readLine("/sys/devices/system/clocksource/clocksource0/current_clocksource")
	useCounter  = hasCounter() && clockSource == counterName
	epoch       = time.Now()
)

// TicksAreCounted says that Ticks reads the CPU's counter. Otherwise it is CLOCK_MONOTONIC in nanoseconds.
func TicksAreCounted() bool { return useCounter }

// nanotime is CLOCK_MONOTONIC itself. Package time hides its origin, and readings made in C must agree with ours.
//
//go:linkname nanotime runtime.nanotime
func nanotime() int64

//nolint:unused // Ticks falls back on it from assembly
func monotonicTicks() int64 { return nanotime() }

// Clock describes the source behind Ticks.
type Clock struct {
	Source       string
	NsPerTick    float64
	CostNs       float64 // of one reading
	ResolutionNs float64 // the smallest step that the clock takes
}

// MeasureClock calibrates Ticks, which takes about 5 ms.
func MeasureClock() Clock {
	clock := Clock{Source: "monotonic", NsPerTick: 1}
	if useCounter {
		clock.Source = counterName
		ticks0, ns0 := simultaneousReadings()
		for time.Since(epoch) < ns0+5*time.Millisecond {
			Pause()
		}
		ticks1, ns1 := simultaneousReadings()
		clock.NsPerTick = float64(ns1-ns0) / float64(ticks1-ticks0)
	}
	clock.CostNs = readingCost() * clock.NsPerTick
	clock.ResolutionNs = stepOf(assortedIntervals()) * clock.NsPerTick
	return clock
}

// simultaneousReadings reads both clocks, keeping the attempt that was least disturbed.
func simultaneousReadings() (ticks int64, elapsed time.Duration) {
	narrowest := int64(math.MaxInt64)
	for range 32 {
		before, now, after := Ticks(), time.Since(epoch), Ticks()
		if after-before < narrowest {
			narrowest, ticks, elapsed = after-before, before+(after-before)/2, now
		}
	}
	return ticks, elapsed
}

func readingCost() float64 {
	const readings = 256
	fastest := int64(math.MaxInt64)
	for range 16 {
		start := Ticks()
		for range readings - 1 {
			Ticks()
		}
		fastest = min(fastest, Ticks()-start)
	}
	return float64(fastest) / readings
}

func assortedIntervals() []int64 {
	intervals := make([]int64, 4096)
	for i := range intervals {
		start := Ticks()
		for spin := 0; spin < i%512; spin++ {
			intervals[i] += int64(spin) // a store that the compiler keeps, as a short delay
		}
		intervals[i] = Ticks() - start
	}
	return intervals
}

// stepOf finds the step of a clock from intervals that it measured. Many counters advance several
// ticks at a time, and not a whole number of them (24 or 25 on some AMD CPUs), so the intervals
// form clusters one step apart.
func stepOf(intervals []int64) float64 {
	slices.Sort(intervals)
	values := slices.Compact(intervals[:len(intervals)*9/10]) // the longest were interrupted
	var gaps []int64
	clusterStart := values[0]
	for i := 1; i < len(values); i++ {
		if values[i]-values[i-1] > 1 {
			gaps = append(gaps, values[i]-clusterStart)
			clusterStart = values[i]
		} else if values[i]-clusterStart > 2 {
			return 1
		}
	}
	if len(gaps) == 0 {
		return 1
	}
	slices.Sort(gaps)
	return float64(gaps[len(gaps)/2])
}
