// Package topology reads from sysfs which GPUs and NICs a host has, and how near they are to each other.
//
// A file that is missing or odd leaves one field unknown, and nothing else. prometheus/procfs gives up a whole
// NIC for one such file, and all PCI devices for a speed as older kernels spell it, which is why it is not used.
package topology

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/ginbench/ginbench/internal/sys/ncclconf"
)

// Sysfs is the root of this host's own tree.
const Sysfs = "/sys"

// Root is the tree that commands which only look at a host read: GINBENCH_SYSFS, or else Sysfs.
func Root() string { return filepath.Clean(cmp.Or(os.Getenv("GINBENCH_SYSFS"), Sysfs)) }

// Host is what a tree says of a host.
type Host struct {
	Root string
	GPUs []*Device // by PCI address
	NICs []*NIC    // the RDMA devices, by name, with mlx5_2 before mlx5_10
	// Unread says which folders are there and could not be listed.
	Unread []error
	// TopoFile is NCCL's topology file, if distances follow it, and TopoFileErr says how a file that is set does not fit.
	TopoFile    string
	TopoFileErr error
	// NCCL has the settings that a job would get. For a dump, those are only the environment's.
	NCCL ncclconf.Config

	devices   map[string]*Device // by address
	positions map[string]position
	nodeOfCPU map[int]int
	nodes     int
}

// Read never fails: a host without sysfs has no devices.
func Read(root string) *Host {
	h := Bare(root)
	if root == Sysfs {
		h.NCCL = ncclconf.Read(ncclconf.Files()...)
	}
	h.readNUMA()
	h.readGPUs()
	h.readTopoFile()
	h.readNICs()
	return h
}

// Bare has read nothing, and serves to ask for an Interface or a Device.
func Bare(root string) *Host { return &Host{Root: root, devices: map[string]*Device{}} }

// list returns the names in a folder, with the numbers in them in order.
func (h *Host) list(folder string) (names []string) {
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		h.Unread = append(h.Unread, err)
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	slices.SortStableFunc(names, func(a, b string) int {
		return cmp.Or(cmp.Compare(strings.TrimRight(a, "0123456789"), strings.TrimRight(b, "0123456789")), cmp.Compare(len(a), len(b)))
	})
	return names
}

// Text returns the first line of an attribute, or nothing if it cannot be read. A dump may hold anything,
// so it takes only a page of a plain file, and leaves out what a terminal would act on.
func Text(path ...string) string {
	file, err := os.OpenFile(filepath.Join(path...), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	page, _ := io.ReadAll(io.LimitReader(file, 4096))
	line, _, _ := strings.Cut(strings.TrimSpace(string(page)), "\n")
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return -1
		}
		return r
	}, line))
}

// integer reads a decimal or hexadecimal attribute.
func integer(unknown int, path ...string) int {
	n, err := strconv.ParseInt(Text(path...), 0, 32)
	if err != nil {
		return unknown
	}
	return int(n)
}

// quantity is the positive number that begins a text such as "400 Gb/sec (4X NDR)", or else 0.
func quantity(text string) float64 {
	first, _, _ := strings.Cut(text, " ")
	if x, err := strconv.ParseFloat(first, 64); err == nil && x > 0 && x < 1e9 {
		return x
	}
	return 0
}

func exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}

// Has reports whether the tree has a path.
func (h *Host) Has(path string) bool { return exists(h.Root, path) }

// HasPeerMemory reports whether one of the modules is loaded through which NCCL lets a NIC reach GPU memory.
func (h *Host) HasPeerMemory() bool {
	return slices.ContainsFunc([]string{"module/nvidia_peermem", "module/nv_peer_mem", "module/efa_nv_peermem",
		"kernel/mm/memory_peers/nv_mem", "kernel/mm/memory_peers/nv_mem_nc"}, h.Has)
}

var proprietary = regexp.MustCompile(`^P[A-Z]{0,4}$`)

// HasProprietaryDriver reports whether the nvidia module is the closed one, which exports no dma-buf.
func (h *Host) HasProprietaryDriver() bool {
	return proprietary.MatchString(Text(h.Root, "module/nvidia/taint"))
}
