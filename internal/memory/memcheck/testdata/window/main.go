// Command window uses windows of shared memory in a job of one rank, and makes the mistake that its
// argument names, if any. Given a command instead, it starts that as the rank, so that the launcher
// need not run under Valgrind too.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
	"unsafe"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/memory/pool"
	"github.com/ginbench/ginbench/launch"
	"github.com/ginbench/ginbench/transport"
)

func main() {
	job, err := launch.Find()
	switch {
	case errors.Is(err, launch.ErrNoLauncher):
		var status int
		if status, err = launch.Spawn(1); err == nil {
			os.Exit(status)
		}
	case err == nil && len(os.Args) > 2:
		err = syscall.Exec(os.Args[1], os.Args[1:], os.Environ())
	case err == nil:
		err = run(job, os.Args[1])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	fmt.Println("finished")
}

//go:noinline
func store(memory []byte, offset int) {
	*(*byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(memory)), offset)) = 1
}

//go:noinline
func decide(memory []byte) {
	if memory[0] == 7 {
		fmt.Println("seven")
	}
}

// reuse reads a block of a pool, which unlike a window is not zeroed. Its last owner did write to it.
func reuse(writes bool) error {
	arena, err := pool.NewArena(pool.Host, pool.Config{Layout: pool.Layout{Align: 8}, Shape: pool.ShapeFor(4096, 8)})
	if err != nil {
		return err
	}
	for _, writes := range []bool{true, writes} {
		block, err := arena.Allocate(100)
		if err != nil {
			return err
		}
		if writes {
			store(block.Bytes(), 0)
		}
		decide(block.Bytes())
		if err := arena.Free(block); err != nil {
			return err
		}
	}
	_, err = arena.Close()
	return err
}

func use(comm *gin.Comm, mistake string) error {
	// A whole page, so that only a redzone parts it from the next; an odd size; and one outside the arena.
	for _, size := range []int{os.Getpagesize(), 101, 1 << 20} {
		window, err := comm.Allocate(size)
		if err != nil {
			return err
		}
		if _, err := comm.Allocate(size); err != nil {
			return err
		}
		memory := window.Bytes()
		if store(memory, size-1); mistake == "overrun" {
			store(memory, size)
		}
		err = errors.Join(comm.Context(0).Put(&gin.Op{Remote: window.At(0), Local: window.At(size - 8), Bytes: 8}), comm.CheckGuards())
		if err != nil || memory[7] != 1 || memory[size-1] != 1 {
			return errors.Join(err, errors.New("the put did not land"))
		}
		if err := window.Free(); err != nil {
			return err
		}
		if mistake == "use-after-free" {
			store(memory, 0)
		}
		if mistake == "overrun" || mistake == "use-after-free" {
			break
		}
	}
	return comm.Close()
}

func run(job *launch.Job, mistake string) error {
	defer job.Close()
	if err := job.Join(context.Background(), time.Minute); err != nil {
		return err
	}
	domain, err := transport.Open(job, transport.Options{})
	if err != nil {
		return err
	}
	comm, err := gin.Open(domain, gin.Config{Guard: mistake == "none-with-guards"})
	if err != nil {
		return err
	}
	return errors.Join(use(comm, mistake), reuse(mistake != "undefined"), domain.Close())
}
