//go:build cgo

package nic_test

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// These mirror driver.h, since a test cannot use cgo. They let a port written in Go serve the real queue.

type command struct {
	fabric.Op
	Flags, Tag uint32
}

const probe = fabric.Add + 1

const (
	more = 1 << iota
	fence
	confirm
)

type outcome uintptr

const (
	complete outcome = iota
	started
	busy
	failed
	declined
	putStarted
)

type failure struct {
	peer int32
	_    bool // out_of_memory
	text [251]byte
}

type dataPath interface {
	post(command) outcome
	reap(tags []uint32) int
}

// putSignaller is a dataPath that may take a put and its signal as one command.
type putSignaller interface {
	putSignal(put, add command) outcome
}

var (
	dataPaths sync.Map
	lastPath  atomic.Uintptr
)

func pathOf(number uintptr) dataPath {
	path, _ := dataPaths.Load(number)
	return path.(dataPath)
}

var (
	postCallback = purego.NewCallback(func(port uintptr, op *fabric.Op, flags, tag uint32, f *failure) outcome {
		result := pathOf(port).post(command{*op, flags, tag})
		if result == failed {
			f.peer = op.Peer
			copy(f.text[:], "refused")
		}
		return result
	})
	putSignalCallback = purego.NewCallback(func(port uintptr, ops *[2]fabric.Op, flags, tag uint32, _ *failure) outcome {
		if path, able := pathOf(port).(putSignaller); able {
			return path.putSignal(command{ops[0], flags, tag}, command{ops[1], flags, tag})
		}
		return declined
	})
	reapCallback = purego.NewCallback(func(port uintptr, tags *uint32, room int32, _ *failure) int {
		return pathOf(port).reap(unsafe.Slice(tags, room))
	})
)

func callsOf(path dataPath) unsafe.Pointer {
	number := lastPath.Add(1)
	dataPaths.Store(number, path)
	return unsafe.Pointer(&[4]uintptr{number, postCallback, reapCallback, putSignalCallback})
}
