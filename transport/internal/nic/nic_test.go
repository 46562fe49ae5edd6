//go:build cgo

package nic_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/ginbench/ginbench/internal/bench/check"
	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
	"github.com/ginbench/ginbench/transport/internal/nic"
)

// runSuite stops at the first failure.
func runSuite(promises, keeps nic.Ordering) error {
	for i, c := range check.Litmus {
		n := &network{rules: nic.Rules{Ordering: promises, MaxBytes: 100000}, keeps: keeps, random: rand.New(rand.NewPCG(1, uint64(i)))}
		err := transporttest.RunRanks(3, time.Minute, func(job *transporttest.Job) error {
			result, err := c.Run(check.Setup{Job: job, Domain: nic.NewDomain(job, simulatedDriver{n}), Seed: 1, Timeout: 10 * time.Second})
			if result.Outcome == results.Fail {
				return fmt.Errorf("%s: %s", c.Name, result.Reason)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func TestOrderIsMadeFromWhatEachOrderingPromises(t *testing.T) {
	needs.Time(t)
	for ordering := range nic.Confirmed + 1 {
		if err := runSuite(ordering, ordering); err != nil {
			t.Errorf("%s: %v", ordering, err)
		}
		if ordering != nic.Confirmed && runSuite(ordering, nic.Confirmed) == nil {
			t.Errorf("%s passes on a NIC that keeps no order, so the test proves nothing", ordering)
		}
	}
}

// recorder is a port that takes everything and completes nothing until told to.
type recorder struct {
	nic.Port
	log     strings.Builder
	pending []uint32
	answer  bool
	refuse  int // the number of the command to fail, from 1
}

func (r *recorder) Locate(int) string { return "there" }

func (r *recorder) Calls() unsafe.Pointer { return callsOf(r) }

// post logs a letter for the kind, the peer, and + for NIC_MORE.
func (r *recorder) post(c command) outcome {
	r.refuse--
	if r.refuse == 0 {
		return failed
	}
	fmt.Fprintf(&r.log, "%c%d%s ", "pvga?"[c.Kind], c.Peer, map[bool]string{true: "+"}[c.Flags&more != 0])
	r.pending = append(r.pending, c.Tag)
	return started
}

func (r *recorder) reap(tags []uint32) (count int) {
	if r.answer {
		count = copy(tags, r.pending)
		r.pending = r.pending[count:]
	}
	return count
}

type recordingDriver struct {
	simulatedDriver
	port nic.Port
}

func (d recordingDriver) NewPort(int) (nic.Port, error) { return d.port, nil }

func TestWhichCommandsCarryMore(t *testing.T) {
	put, get, add := fabric.Op{Kind: fabric.Put, Bytes: 8}, fabric.Op{Kind: fabric.Get, Bytes: 8}, fabric.Op{Kind: fabric.Add, Bytes: 8}
	long, elsewhere, strong, weak := put, put, add, add
	orderedPut, orderedGet := put, get
	orderedPut.Order, orderedGet.Order = fabric.AfterAll, fabric.AfterAll
	long.Bytes, elsewhere.Peer, strong.Order, weak.Order = 250, 1, fabric.AfterAll, fabric.AfterPrevious
	for name, c := range map[string]struct {
		ordering     nic.Ordering
		batch        []fabric.Op
		refuse       int
		atOnce, then string // submitted by the post, and by polls once commands complete
	}{
		"all but the last":           {nic.InOrder, []fabric.Op{put, get, add, put}, 0, "p0+ g0+ a0+ p0 ", ""},
		"a lone one":                 {nic.InOrder, []fabric.Op{add}, 0, "a0 ", ""},
		"not a last fragment":        {nic.InOrder, []fabric.Op{long, put, long}, 0, "p0+ p0+ p0 p0+ p0+ p0+ p0 ", ""},
		"not before another peer's":  {nic.InOrder, []fabric.Op{put, put, elsewhere}, 0, "p0+ p0 p1 ", ""},
		"not a probe":                {nic.Probed, []fabric.Op{put, strong, put, put}, 0, "p0+ ?0 p0+ p0 ", "a0 "},
		"not a signal sent later":    {nic.Confirmed, []fabric.Op{put, weak, put, weak}, 0, "p0+ p0 ", "a0 a0 "},
		"a signal behind its puts":   {nic.AddsInOrder, []fabric.Op{put, weak, put, strong}, 0, "p0+ a0+ p0+ a0 ", ""},
		"a put held behind a signal": {nic.AddsInOrder, []fabric.Op{add, orderedPut, add}, 0, "a0+ ?0 ", "p0 a0 "},
		"a strong signal on stripes": {nic.Striped, []fabric.Op{put, weak, put, strong, put}, 0, "p0+ a0+ p0+ p0 ", "a0 "},
		"only a get held":            {nic.WritesInOrder, []fabric.Op{put, strong, orderedPut, orderedGet}, 0, "p0+ a0+ p0+ ?0 ", "g0 "},
		"those before a failure":     {nic.InOrder, []fabric.Op{put, get, add}, 3, "p0+ g0+ ", ""},
	} {
		port := &recorder{refuse: c.refuse}
		err := transporttest.RunRanks(2, time.Second, func(job *transporttest.Job) error {
			if job.Rank() == 1 {
				return nil
			}
			e, _ := nic.NewDomain(job, recordingDriver{simulatedDriver{&network{rules: nic.Rules{Ordering: c.ordering, MaxBytes: 100}}}, port}).Endpoint(8)
			if _, err := e.Post(c.batch); port.log.String() != c.atOnce || err != nil {
				return errors.Join(err, fmt.Errorf("the post submitted %q", &port.log))
			}
			port.answer = true
			completed := 0
			for range 4 {
				progress, _ := e.Poll()
				completed += progress.Completed
			}
			if port.log.String() != c.atOnce+c.then || completed != len(c.batch) {
				return fmt.Errorf("submitted %q, completed %d", &port.log, completed)
			}
			return nil
		})
		if c.refuse > 0 && strings.Contains(fmt.Sprint(err), "rank 0 (host localhost) at there: refused") && port.log.String() == c.atOnce {
			continue
		}
		if err != nil || c.refuse > 0 {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// stuck is a port whose post returns only once the job has failed.
type stuck struct {
	recorder
	job fabric.Job
}

func (s *stuck) Calls() unsafe.Pointer { return callsOf(s) }

func (s *stuck) post(command) outcome {
	for began := time.Now(); s.job.Err() == nil && time.Since(began) < 20*time.Second; {
		time.Sleep(time.Millisecond)
	}
	return busy
}

func TestACallThatDoesNotReturnEndsTheJob(t *testing.T) {
	err := transporttest.RunRanks(1, 100*time.Millisecond, func(job *transporttest.Job) error {
		driver := recordingDriver{simulatedDriver{&network{rules: nic.Rules{MaxBytes: 100}}}, &stuck{job: job}}
		e, _ := nic.NewDomain(job, driver).Endpoint(8)
		_, err := e.Post([]fabric.Op{{Kind: fabric.Put, Bytes: 8}})
		return errors.Join(err, job.Err())
	})
	if !strings.Contains(fmt.Sprint(err), "simulated: a call into the library has not returned") {
		t.Errorf("got %v", err)
	}
}
