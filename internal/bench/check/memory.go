package check

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/bench/memdomain"
	"github.com/ginbench/ginbench/internal/sys/failure"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// Memory returns the checks of one kind of memory.
func Memory(kind memdomain.Kind) []Check {
	checks := []Check{
		ofMemory(kind, "sizes", "any size is allocated, registered, and reached by its key", randomSizes),
		ofMemory(kind, "contents", "contents survive registering and deregistering", contentsSurvive),
		ofMemory(kind, "lazy", "an on-demand registration works, with or without prefetching", lazyRegistration),
		ofMemory(kind, "pointer", "a key's pointer reads and writes, within bounds", pointersReach),
		ofMemory(kind, "query", "an interior address gives its allocation", addressesAreKnown),
		ofMemory(kind, "threads", "registering works while a thread allocates and frees", registerDuringChurn),
		ofMemory(kind, "invalidate", "invalidation completes once, and the old key is refused",
			invalidation(getByOldKey), invalidation(getByLateKey), invalidation(putByOldKey)),
		ofMemory(kind, "arguments", "bad arguments give the right errors, and claimed features work", badArguments),
	}
	if kind == memdomain.Host {
		checks = append(checks, ofMemory(kind, "fork", "a key follows the parent's page after a fork", forkWhileRegistered))
	}
	return checks
}

// memoryRank is one rank's view of a check of memory. Its methods do nothing once one has failed, so that
// a check reads as the steps that it takes.
type memoryRank struct {
	*trial
	*memdomain.Domain
	kind   memdomain.Kind
	able   memdomain.Capabilities
	err    error
	stamps uint64
}

// ofMemory gives each test a domain of its own.
func ofMemory(kind memdomain.Kind, id, claim string, tests ...func(*memoryRank)) Check {
	return Check{fmt.Sprintf("memory/%s/%s", kind, id), claim, func(t *trial) (err error) {
		for i := 0; i < len(tests) && err == nil; i++ {
			err = t.withMemory(kind, tests[i])
		}
		return err
	}}
}

func (t *trial) withMemory(kind memdomain.Kind, test func(*memoryRank)) error {
	domain, err := t.OpenMemory(t.job)
	if err != nil {
		return err
	}
	o := &memoryRank{trial: t, Domain: domain, kind: kind, able: domain.Capabilities(kind)}
	o.need(o.able.Register)
	if o.err == nil {
		test(o)
	}
	if _, err := domain.AllGather(nil); err != nil {
		t.afterwards = domain.Close
		if fabric.IsUnsupported(o.err) {
			return err
		}
		return cmp.Or(o.err, err)
	}
	return errors.Join(o.err, domain.Close())
}

// need skips the check, on all ranks, unless every one has an ability.
func (o *memoryRank) need(absent error) {
	var reason []byte
	if absent != nil {
		reason = []byte(absent.Error())
	}
	for rank, theirs := range o.gather(reason) {
		if len(theirs) > 0 && rank > 0 {
			theirs = fmt.Appendf(nil, "on rank %d, %s", rank, theirs)
		}
		if len(theirs) > 0 && o.err == nil {
			o.err = fabric.Unsupported("%s", theirs)
		}
	}
}

// do takes a step that the domain has claimed to be able to, so being unsupported is a failure too.
func (o *memoryRank) do(step func() error) {
	if o.err != nil {
		return
	}
	if o.err = step(); errors.Is(o.err, errors.ErrUnsupported) {
		o.err = errors.New("the transport claims this feature, but: " + o.err.Error())
	}
	if o.err != nil {
		o.job.fail(o.err)
	}
}

func result[Value any](o *memoryRank, step func() (Value, error)) (value Value) {
	o.do(func() (err error) {
		value, err = step()
		return err
	})
	return value
}

func (o *memoryRank) gather(part []byte) [][]byte {
	return result(o, func() ([][]byte, error) { return o.AllGather(part) })
}

func (o *memoryRank) barrier() { o.gather(nil) }

func (o *memoryRank) allocate(size int) []byte {
	return result(o, func() ([]byte, error) { return o.Allocate(o.kind, size) })
}

func (o *memoryRank) register(buffer []byte) *memdomain.Handle {
	return result(o, func() (*memdomain.Handle, error) { return o.Register(buffer) })
}

func (o *memoryRank) release(handle *memdomain.Handle, buffer []byte) {
	o.do(func() error { return handle.Deregister() })
	o.do(func() error { return o.Free(buffer) })
}

// keyOfNext exchanges keys, and gives the next rank's.
func (o *memoryRank) keyOfNext(handle *memdomain.Handle) []byte {
	if keys := o.gather(result(o, func() ([]byte, error) { return handle.Key() })); o.err == nil {
		return keys[o.next]
	}
	return nil
}

func (o *memoryRank) unpack(key []byte) *memdomain.Remote {
	return result(o, func() (*memdomain.Remote, error) { return o.Unpack(key) })
}

// contents is what a rank writes for a stamp. All ranks take their stamps in step.
func contents(rank int, stamp uint64, size int) []byte {
	whole := make([]byte, (size+7)&^7)
	kernel.NewPattern(rank, 0, stamp).Fill(whole)
	return whole[:size]
}

func (o *memoryRank) write(buffer []byte) (stamp uint64) {
	o.stamps++
	o.do(func() error { return o.Write(o.kind, buffer, contents(o.rank, o.stamps, len(buffer))) })
	return o.stamps
}

func (o *memoryRank) expect(what string, kind memdomain.Kind, buffer, expected []byte) {
	actual := make([]byte, len(buffer))
	o.do(func() error { return o.Read(kind, actual, buffer) })
	if o.err != nil || bytes.Equal(actual, expected) {
		return
	}
	at := 0
	for at < min(len(actual), len(expected))-1 && actual[at] == expected[at] {
		at++
	}
	o.find(failure.WrongDataf("wrong data %s, at offset %d of %d: expected %#02x, actual %#02x", what, at, len(buffer), expected[at], actual[at]))
}

// refused requires an error of a type.
func (o *memoryRank) refused(what string, wanted, err error) {
	if o.err == nil && !errors.Is(err, wanted) {
		o.find(fmt.Errorf("%s gave %q, not %q", what, fmt.Sprint(err), wanted.Error()))
	}
}

func errorOf[Value any](_ Value, err error) error { return err }

// exercise has the previous rank read and then overwrite a registered buffer by its key, if there are keys.
func (o *memoryRank) exercise(handle *memdomain.Handle, buffer []byte) {
	if o.able.Key != nil || o.err != nil {
		return
	}
	size := len(buffer)
	carrier := result(o, func() ([]byte, error) { return o.Allocate(memdomain.Host, size) })
	local, stamp := o.register(carrier), o.write(buffer)
	remote := o.unpack(o.keyOfNext(handle))
	o.do(func() error { return remote.Get(0, local) })
	o.expect("from a get by key", memdomain.Host, carrier, contents(o.next, stamp, size))
	copy(carrier, contents(o.rank, ^stamp, size))
	o.do(func() error { return remote.Put(0, local) })
	o.barrier()
	o.expect("after a put by key", o.kind, buffer, contents(o.previous, ^stamp, size))
	o.do(func() error { return remote.Close() })
	o.barrier()
	o.release(local, carrier)
}

// part is a range of a buffer, which after a failure is not there.
func part(buffer []byte, offset, bytes int) []byte {
	if len(buffer) < offset+bytes {
		return nil
	}
	return buffer[offset:][:bytes]
}

// Absent stands for all the checks of a kind that cannot be registered.
func Absent(kind memdomain.Kind, reason error) Check {
	return Check{"memory/" + string(kind), fmt.Sprintf("all checks of %s memory", kind), func(*trial) error { return fabric.Unsupported("%v", reason) }}
}
