// Package pmix talks to Open MPI's and Slurm's PMIx servers through libpmix, loaded at run time.
//
// The few values that it reads are never freed: the function for that differs between releases.
package pmix

import (
	"context"
	"fmt"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ginbench/ginbench/internal/sys/dynlib"
	"github.com/ginbench/ginbench/internal/sys/symbols"
)

const dataKey = "ginbench.data"

// Client is this process's connection to its PMIx server.
type Client struct {
	lib  library
	self proc
	Size int
	// Remote is whether some ranks are, or may be, on other hosts.
	Remote bool
}

// Connect loads the first of the libraries that exists and connects to the server.
func Connect(ctx context.Context, libraries []string) (*Client, error) {
	loaded, err := dynlib.Open(libraries...)
	if err != nil {
		return nil, fmt.Errorf("%w; install libpmix, or name it in GINBENCH_PMIX_LIBRARY", err)
	}
	c := &Client{}
	if err := symbols.Bind(loaded, &c.lib); err != nil {
		return nil, err
	}
	if err := c.call(ctx, "PMIx_Init", func() int32 { return c.lib.init(&c.self, nil, 0) }); err != nil {
		return nil, fmt.Errorf("%s: %w", loaded.Name, err)
	}
	size, err := c.get(ctx, rankWildcard, "pmix.job.size", typeUint32, nil)
	if err != nil {
		return nil, err
	}
	c.Size = int(uint32(size.data[0]))
	local, err := c.get(ctx, rankWildcard, "pmix.local.size", typeUint32, newInfo("pmix.optional", typeBool, 1))
	c.Remote = err != nil || int(uint32(local.data[0])) != c.Size
	return c, nil
}

// Rank is this process's rank, as the server has it.
func (c *Client) Rank() int { return int(c.self.rank) }

// call gives up on the library when ctx ends. Its calls cannot be cancelled, so one may stay behind.
func (c *Client) call(ctx context.Context, name string, function func() int32) error {
	done := make(chan int32, 1)
	go func() { done <- function() }()
	select {
	case status := <-done:
		if status != 0 {
			return fmt.Errorf("%s: %s", name, strings.ToLower(c.lib.errorString(status)))
		}
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%s: %w", name, context.Cause(ctx))
	}
}

func (c *Client) get(ctx context.Context, rank uint32, key string, kind uint16, option *info) (*value, error) {
	of, options := c.self, uintptr(0)
	of.rank = rank
	if option != nil {
		options = 1
	}
	var result *value
	if err := c.call(ctx, "PMIx_Get of "+key, func() int32 { return c.lib.get(&of, key, option, options, &result) }); err != nil {
		return nil, err
	}
	if result == nil || result.kind != kind {
		return nil, fmt.Errorf("PMIx_Get of %s: a value of the wrong type", key)
	}
	return result, nil
}

// Broadcast returns rank 0's data, which must hold no zero byte, once every rank has called it.
func (c *Client) Broadcast(ctx context.Context, data []byte) ([]byte, error) {
	text := []byte("here\x00") // the other ranks store something too, for Present to find
	if c.Rank() == 0 {
		text = []byte(string(data) + "\x00")
	}
	err := c.call(ctx, "PMIx_Put", func() int32 {
		var pinner runtime.Pinner
		defer pinner.Unpin()
		pinner.Pin(&text[0])
		return c.lib.put(scopeGlobal, dataKey, &stringValue{kind: typeString, text: &text[0]})
	})
	if err == nil {
		err = c.call(ctx, "PMIx_Commit", c.lib.commit)
	}
	if err == nil {
		// Without collecting, Slurm fails to find data that another node stored.
		err = c.call(ctx, "PMIx_Fence", func() int32 { return c.lib.fence(nil, 0, newInfo("pmix.collect", typeBool, 1), 1) })
	}
	if err != nil {
		return nil, err
	}
	result, err := c.get(ctx, 0, dataKey, typeString, nil)
	if err != nil {
		return nil, err
	}
	return []byte(unix.BytePtrToString(result.text())), nil
}

// Announce has nothing to do: Broadcast has already made this rank visible to Present.
func (c *Client) Announce(context.Context) {}

// Present reports whether a rank has reached Broadcast.
func (c *Client) Present(ctx context.Context, rank int) bool {
	_, err := c.get(ctx, uint32(rank), dataKey, typeString, newInfo("pmix.timeout", typeInt, 1))
	return err == nil
}

// Abort has the launcher end every rank.
func (c *Client) Abort(ctx context.Context) {
	_ = c.call(ctx, "PMIx_Abort", func() int32 { return c.lib.abort(1, "ginbench failed", nil, 0) })
}

// Finalize tells the launcher that this rank's exit is meant.
func (c *Client) Finalize(ctx context.Context) {
	_ = c.call(ctx, "PMIx_Finalize", func() int32 { return c.lib.finalize(nil, 0) })
}
