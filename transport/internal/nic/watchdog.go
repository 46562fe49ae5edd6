//go:build cgo

package nic

// #include "queue.h"
import "C"

import (
	"fmt"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// Short of locked memory, UCX retries for ever inside one call, and logs each try.
const retryingFor = 2 * time.Second

func (d *domain) shortOfLockedMemory() bool {
	return d.lockedMemoryError(&Failure{OutOfMemory: true}, 0) != nil
}

func (e *endpoint) newPort(depth int) (Port, error) {
	if e.shortOfLockedMemory() {
		defer time.AfterFunc(retryingFor, func() { e.abandon("the library has not opened an endpoint") }).Stop()
	}
	return e.NewPort(depth)
}

// watch ends the job if a call into the library does not return, which gin's own timeouts cannot notice. Where
// locked memory is short it also ends one that cannot connect, before a timeout blames the peer.
func (e *endpoint) watch() (stop func()) {
	inCall, unsent := e.job.Timeout(), time.Duration(0)
	if e.shortOfLockedMemory() {
		inCall, unsent = retryingFor, e.job.Timeout()*3/4
	}
	if inCall == 0 {
		return func() {}
	}
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		// Ticks are counted, not time, so that suspending the job does not trip it.
		period := max(inCall/4, 250*time.Millisecond)
		ticker := time.NewTicker(period)
		defer ticker.Stop()
		var call, backlog standstill
		for {
			select {
			case <-stopping:
				return
			case <-ticker.C:
			}
			calls, submitted := load(&e.queue.calls), load(&e.queue.submitted)
			call.tick(calls, calls%2 == 1, period)
			backlog.tick(submitted, submitted < load(&e.queue.made), period)
			if call.lasted >= inCall {
				e.abandon(fmt.Sprintf("a call into the library has not returned for %v", call.lasted))
				return
			} else if unsent > 0 && backlog.lasted >= unsent {
				e.abandon(fmt.Sprintf("the library has accepted no operation for %v", backlog.lasted))
				return
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}

func (e *endpoint) abandon(why string) {
	fabric.Abandon(e.job, e.explain(&Failure{Peer: -1, Text: why, OutOfMemory: true}))
}

// standstill is how long a counter has kept its value while it should have moved.
type standstill struct {
	value  uint64
	due    bool
	lasted time.Duration
}

func (s *standstill) tick(value uint64, due bool, period time.Duration) {
	s.lasted += period
	if !due || !s.due || value != s.value {
		s.lasted = 0
	}
	s.value, s.due = value, due
}

func load(counter *C.uint64_t) uint64 { return atomic.LoadUint64((*uint64)(unsafe.Pointer(counter))) }
