package mpi

import (
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ebitengine/purego"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/dynlib"
	"github.com/ginbench/ginbench/internal/sys/symbols"
)

// The checksum of this tells a binding from another version of ginbench, with no number to keep up.
//
//go:embed binding/binding.c
var bindingSource []byte

// These mirror the structures in binding.c.
type (
	span struct{ offset, bytes int64 }
	task struct {
		kind, datatype, op, count, blockBytes, root, inPlace, calls, blocking, touch int64
		input, output                                                                span
	}
	round      struct{ iterations, batch, useCounter int64 }
	moeBuffers struct{ messageBytes, rowBytes, tokens, vectors, packed, inbox, returned int64 }
)

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

// Library is an MPI, behind its binding.
type Library struct {
	Name, Version string
	path          string

	banner   func() string                                                                `c:"ginbench_mpi_version"`
	progress func() uint64                                                                `c:"ginbench_mpi_progress"`
	explain  func(status int32) string                                                    `c:"ginbench_mpi_explain"`
	init     func(rank, size *int32) int32                                                `c:"ginbench_mpi_init"`
	split    func(colour int32) int32                                                     `c:"ginbench_mpi_split"`
	finalize func() int32                                                                 `c:"ginbench_mpi_finalize"`
	once     func(t *task, memory []byte, vectors []int32) int32                          `c:"ginbench_mpi_once"`
	time     func(t *task, memory []byte, vectors []int32, r *round, marks []int64) int32 `c:"ginbench_mpi_time"`
	moeBind  func(m *moeBuffers, memory []byte) int32                                     `c:"ginbench_mpi_moe_bind"`
	drain    func() int32                                                                 `c:"ginbench_mpi_drain"`
	moePhase uintptr                                                                      // called without reflection, which allocates
	pingPong func(source, destination []byte, bytes int32, r *round, marks []int64) int32 `c:"ginbench_mpi_pingpong"`
}

func (l *Library) String() string { return strings.TrimSpace(l.Name + " " + l.Version) }

const (
	pathVariable = "GINBENCH_MPI_LIBRARY"
	plainBinding = "libginbench_mpi.so"
	howToBuild   = "run make in ginbench's source with the MPI's mpicc on the PATH, or with MPICC=/path/to/mpicc"
)

var bindingForLauncher = map[string]string{"pmix": "libginbench_mpi.openmpi.so", "pmi": "libginbench_mpi.mpich.so"}

// findBindings returns the one that the user named, or else those of the names that are beside the program.
func findBindings(names ...string) (paths []string, err error) {
	if chosen := os.Getenv(pathVariable); chosen != "" {
		return []string{chosen}, nil
	}
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	for _, name := range names {
		path := filepath.Join(filepath.Dir(program), name)
		if _, err := os.Stat(path); err == nil {
			paths = append(paths, path)
		}
	}
	if paths == nil {
		return nil, fmt.Errorf("there is no %s in %s; %s, or name a binding in %s",
			strings.Join(names, " or "), filepath.Dir(program), howToBuild, pathVariable)
	}
	return paths, nil
}

// load takes purego.RTLD_GLOBAL, which an MPI's plug-ins need, or RTLD_LOCAL, which keeps two MPIs apart.
func load(path string, scope int) (*Library, error) {
	loaded, l := dynlib.Library{Name: path}, &Library{path: path}
	var err error
	sys.Shielded(func() { loaded.Handle, err = purego.Dlopen(path, purego.RTLD_NOW|scope) })
	if err != nil {
		advice := "if its MPI is missing, load that MPI's module or set LD_LIBRARY_PATH"
		if strings.Contains(strings.ToLower(err.Error()), "undefined symbol: pmix") {
			advice = "its MPI needs a newer libpmix than the launcher's; name the MPI's own libpmix.so.2 in GINBENCH_PMIX_LIBRARY"
		}
		return nil, fmt.Errorf("cannot load the binding %s: %w; %s", path, err, advice)
	}
	var source func() string
	if dynlib.Bind(loaded, "ginbench_mpi_source", &source) != nil || source() != fmt.Sprintf("%x", sha256.Sum256(bindingSource)) {
		return nil, fmt.Errorf("%s is not the MPI binding of this version of ginbench; %s", path, howToBuild)
	}
	l.moePhase, err = purego.Dlsym(loaded.Handle, "ginbench_mpi_moe_phase")
	err = errors.Join(err, symbols.Bind(loaded, l))
	if err != nil {
		return nil, err
	}
	l.Name, l.Version = nameAndVersion(l.banner())
	return l, nil
}

var banner = regexp.MustCompile(`^(?:MPI VERSION : )?(.+?)(?: [Vv]ersion)? ?:? v?(\d+\.[\w.]*\w)`)

// nameAndVersion reads the first line of MPI_Get_library_version's answer, whose form is free.
func nameAndVersion(text string) (name, version string) {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if parts := banner.FindStringSubmatch(oneLine(line)); parts != nil {
		return parts[1], parts[2]
	}
	return "MPI", oneLine(line)
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// Probe names the MPI of each binding, without starting any.
func Probe() (string, error) {
	paths, err := findBindings(plainBinding, bindingForLauncher["pmix"], bindingForLauncher["pmi"])
	if err != nil {
		return "", err
	}
	var findings []string
	usable := false
	for _, path := range paths {
		if l, err := load(path, purego.RTLD_LOCAL); err != nil {
			findings = append(findings, err.Error())
		} else {
			findings, usable = append(findings, fmt.Sprintf("%s (%s)", l, filepath.Base(path))), true
		}
	}
	if !usable {
		return "", errors.New(strings.Join(findings, "; "))
	}
	return strings.Join(findings, "; "), nil
}
