package e2e_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// layers are folders, lowest first. A package may import from its own layer and those before it.
var layers = []string{
	"internal/sys results stats",
	"internal/transport internal/memory internal/results",
	"internal/launch",
	"launch",
	"transport",
	"gin",
	"internal/collectives internal/gpu",
	"collectives",
	"internal/bench",
	"internal/run",
	"internal/cli",
	"bench",
	"examples internal/kv",
	"cmd internal/testing",
}

const public = "launch transport gin collectives stats results bench"

// only narrows that, for the folders that must stay apart from most of ginbench.
var only = map[string]string{
	"internal/collectives/oracle": "", // which must share nothing with what it checks
	"internal/collectives/plan":   "internal/collectives/reduce",
	"internal/results":            "internal/results internal/sys/bounded internal/sys/ranges results stats", // judging needs nothing that measures
	"results":                     "",
	"stats":                       "",
	"examples":                    public,
	"internal/kv":                 public, // which shows that a benchmark needs nothing else
	"cmd":                         "internal/cli internal/kv",
}

// mayUse holds the GPU's driver, the printers, and what steps outside Go's safety, to the folders that need it.
var mayUse = map[string]string{
	"unsafe": "gin internal/bench/collective/gpucoll internal/bench/moe/gpumoe internal/bench/p2p/gpup2p internal/collectives/executor internal/collectives/reduce internal/gpu internal/memory internal/sys " +
		"internal/testing/ptx internal/launch/pmix transport/internal",
	"C":                 "internal/bench/check internal/memory/memcheck transport/internal/nic transport/internal/ofi transport/internal/ucx transport/internal/verbs",
	"internal/gpu/cuda": "internal/gpu",
	// Neither what measures nor what judges can depend on how results are printed.
	"internal/results/format": "internal/run internal/cli",
	"internal/results/report": "internal/run internal/cli",
	"assembly":                "internal/collectives/reduce internal/memory/memcheck internal/sys",
}

func within(pkg, folders string) bool {
	return slices.ContainsFunc(strings.Fields(folders), func(folder string) bool { return strings.HasPrefix(pkg+"/", folder+"/") })
}

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(folders string) bool { return within(pkg, folders) })
}

func mayImport(pkg, other string) bool {
	for folder, allowed := range only {
		if within(pkg, folder) && !within(other, allowed) {
			return false
		}
	}
	return layerOf(other) <= layerOf(pkg)
}

func TestImportsKeepToTheLayers(t *testing.T) {
	const root, module = "../../..", "github.com/ginbench/ginbench/"
	seen := map[int]bool{}
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() && path != root && (entry.Name() == "testdata" || entry.Name() == "bin" || entry.Name()[0] == '.') {
			return filepath.SkipDir
		}
		pkg := strings.TrimPrefix(filepath.Dir(path), root+"/")
		var uses []string
		switch {
		case strings.HasSuffix(path, ".s"):
			uses = []string{"assembly"}
		case strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go"):
			seen[layerOf(pkg)] = true
			if layerOf(pkg) < 0 {
				t.Errorf("%s is in no layer", pkg)
			}
			for _, spec := range must(parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)).Imports {
				uses = append(uses, strings.Trim(spec.Path.Value, `"`))
			}
		}
		for _, use := range uses {
			other, ours := strings.CutPrefix(use, module)
			users, restricted := mayUse[other]
			if ours && !mayImport(pkg, other) || restricted && !within(pkg, users) {
				t.Errorf("%s may not use %s", path, other)
			}
		}
		return nil
	})
	if err != nil || len(seen) != len(layers) {
		t.Errorf("found packages in %d of %d layers, error %v", len(seen), len(layers), err)
	}
}
