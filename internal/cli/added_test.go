package cli_test

import (
	"github.com/ginbench/ginbench/internal/cli"
	"github.com/ginbench/ginbench/internal/kv"
)

// The golden files are of ginbench as cmd/ginbench puts it together.
func init() { cli.Add(kv.Benchmark()) }
