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

// mayImport is the import graph: for each package, the others of this module that it may use.
var mayImport = map[string]string{
	"cmd/ginbench": "internal/cli",
	"internal/cli": "gin launch results internal/bench internal/coll internal/dynlib internal/gpu internal/memory internal/p2p internal/pairs " +
		"internal/plan internal/reduce internal/run " +
		"internal/compare internal/export internal/history internal/ingest internal/output internal/page internal/series internal/store internal/text",
	"internal/run": "gin launch results transport internal/bench internal/cuda internal/dynlib internal/gpu internal/nvml " +
		"internal/output internal/p2p internal/placement internal/sys internal/coll internal/plan internal/reduce internal/mpi internal/gpu/collective " +
		"internal/check internal/fabric internal/memory internal/reg internal/pairs internal/export internal/store",

	"internal/bench":   "internal/fabric gin results stats transport internal/kernel internal/sys",
	"internal/p2p":     "gin results internal/fabric internal/kernel internal/sys",
	"internal/gpu":     "gin internal/cuda internal/fabric internal/gpu/rig internal/kernel internal/p2p internal/sys",
	"internal/gpu/rig": "internal/pool internal/cuda internal/dynlib internal/fabric internal/sys",
	"internal/gpu/collective": "gin internal/coll internal/cuda internal/dynlib internal/fabric internal/gpu internal/gpu/rig " +
		"internal/kernel internal/plan internal/reduce internal/sys",
	"internal/cuda":        "internal/dynlib internal/sys",
	"internal/nvml":        "results internal/ranges",
	"internal/gpu/standin": "internal/needs",
	"internal/kernel":      "gin results internal/fabric internal/sys",
	"internal/output":      "internal/junit results internal/ranges",
	"internal/placement":   "internal/ranges internal/sys",
	"collectives":          "gin internal/executor internal/fabric internal/plan internal/reduce",
	"internal/coll":        "gin results internal/executor internal/kernel internal/oracle internal/plan internal/reduce internal/sys",
	"internal/executor":    "gin internal/plan internal/reduce internal/sys",
	"internal/mpi":         "gin launch results internal/coll internal/dynlib internal/kernel internal/plan internal/reduce internal/sys",
	"internal/check":       "gin results transport internal/fabric internal/kernel internal/memory internal/sys",
	"internal/reg":         "gin results internal/fabric internal/kernel internal/memory internal/sys",
	"internal/memory":      "internal/cuda internal/dynlib internal/fabric internal/sys",
	"internal/pool":        "internal/memcheck internal/sys",
	"internal/memcheck":    "",
	"internal/text":        "",
	"internal/junit":       "",
	"internal/pairs":       "gin results stats transport internal/fabric internal/kernel internal/output internal/sys",
	"internal/series":      "results internal/output internal/text",
	"internal/ingest":      "results internal/text",
	"internal/store":       "results internal/ingest internal/output internal/series",
	"internal/export":      "results internal/output internal/series",
	"internal/compare":     "results internal/junit internal/output internal/series stats internal/text",
	"internal/history":     "results internal/output internal/series internal/text",
	"internal/page":        "results internal/compare internal/history internal/output internal/series stats internal/text",
	"internal/peers":       "internal/ingest",
	"examples/ring":        "gin launch transport",
	"internal/plan":        "internal/reduce",
	"internal/oracle":      "", // which must share nothing with what it checks
	"internal/reduce":      "",
	"results":              "",
	"stats":                "",

	"gin": "internal/memcheck internal/pool transport internal/fabric internal/sys",
	"transport": "launch internal/fabric internal/netaddr internal/sys " +
		"transport/internal/ofi transport/internal/shm transport/internal/tcp transport/internal/ucx",
	"transport/internal/tcp": "internal/fabric internal/handshake internal/netaddr internal/sys",
	"transport/internal/ofi": "internal/dynlib internal/fabric internal/netaddr internal/sys transport/internal/nic",
	"transport/internal/ucx": "internal/dynlib internal/fabric internal/sys transport/internal/nic",
	"transport/internal/nic": "internal/fabric internal/sys",
	"internal/netaddr":       "internal/fabric internal/sys",
	"transport/internal/shm": "internal/fabric internal/handshake internal/sys",
	"internal/fabric":        "internal/sys",
	"internal/transporttest": "gin transport internal/fabric internal/handshake",

	"launch":                  "internal/handshake internal/sys launch/internal/control launch/internal/pmi launch/internal/pmix",
	"launch/internal/control": "internal/handshake internal/netaddr internal/ranges internal/sys",
	"launch/internal/pmi":     "",
	"launch/internal/pmix":    "internal/dynlib",

	"internal/dynlib": "", "internal/handshake": "", "internal/needs": "", "internal/ranges": "", "internal/sys": "",
}

// mayUse holds what steps outside Go's safety to the packages that need it.
var mayUse = map[string]string{
	"unsafe":   "gin internal/cuda internal/executor internal/gpu internal/gpu/collective internal/gpu/rig internal/memcheck internal/pool internal/reduce internal/sys launch/internal/pmix transport/internal/nic transport/internal/ofi transport/internal/tcp transport/internal/ucx",
	"C":        "internal/check internal/memcheck transport/internal/nic transport/internal/ofi transport/internal/ucx",
	"assembly": "internal/memcheck internal/reduce internal/sys",
}

func TestTheImportGraph(t *testing.T) {
	const root, module = "../..", "github.com/ginbench/ginbench/"
	seen := map[string]bool{}
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() && path != root && (entry.Name() == "testdata" || entry.Name()[0] == '.') {
			return filepath.SkipDir
		}
		pkg := strings.TrimPrefix(filepath.Dir(path), root+"/")
		var uses []string
		switch {
		case strings.HasSuffix(path, ".s"):
			uses = []string{"assembly"}
		case strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go"):
			seen[pkg] = true
			for _, spec := range must(parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)).Imports {
				uses = append(uses, strings.Trim(spec.Path.Value, `"`))
			}
		}
		for _, use := range uses {
			other, ours := strings.CutPrefix(use, module)
			users, restricted := mayUse[use]
			if ours && !slices.Contains(strings.Fields(mayImport[pkg]), other) || restricted && !slices.Contains(strings.Fields(users), pkg) {
				t.Errorf("%s may not use %s", path, other)
			}
		}
		return nil
	})
	if err != nil || len(seen) != len(mayImport) {
		t.Errorf("found %d packages where the graph has %d, error %v", len(seen), len(mayImport), err)
	}
}
