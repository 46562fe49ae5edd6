// Command ginbench measures and checks communication between the ranks of a cluster.
package main

import (
	"os"

	"github.com/ginbench/ginbench/internal/cli"
	"github.com/ginbench/ginbench/internal/kv"
)

// version is set by the Makefile. A binary from go install takes the module's version instead.
var version string

func main() {
	cli.Add(kv.Benchmark())
	os.Exit(cli.Main(version, os.Args[0], os.Args[1:], os.Stdout, os.Stderr))
}
