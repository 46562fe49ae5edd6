//go:build !cgo

package check

import "github.com/ginbench/ginbench/internal/transport/fabric"

var errNoFork = fabric.Unsupported("a real fork needs a ginbench that was built with cgo")

func fork() (func() error, error) { return nil, errNoFork }
