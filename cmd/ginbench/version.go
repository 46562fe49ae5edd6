package main

import (
	"cmp"
	"path"
	"runtime"
	"runtime/debug"

	"github.com/ginbench/ginbench/results"
)

// version is set by the Makefile. A binary from go install takes the module's version instead.
var version string

func thisBuild() results.Build {
	build := results.Build{Version: version, Go: runtime.Version(), Libraries: map[string]string{}}
	if info, ok := debug.ReadBuildInfo(); ok {
		build.Version = cmp.Or(version, info.Main.Version)
		for _, module := range info.Deps {
			if module.Path == "gonum.org/v1/gonum" {
				build.Libraries[path.Base(module.Path)] = module.Version
			}
		}
	}
	return build
}
