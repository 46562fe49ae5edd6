package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/internal/gpu/cuda"
)

// WindowPart has the arena allocate a local rank's window.
func (s *Session) WindowPart(rank, bytes int) Part {
	return Part{Name: fmt.Sprint("the window of rank ", rank), Bytes: bytes, Address: &s.Windows[rank]}
}

// AllocateWindow makes an arena that holds only this rank's window. It is collective.
func (s *Session) AllocateWindow(bytes int) (err error) {
	parts := []Part{s.WindowPart(s.Job.Rank(), bytes)}
	s.Arena, err = s.newArena(parts, s.deviceConfig(parts, 0))
	return Agree(s.Job, err)
}

// HeldRanks lists the ranks whose windows Read and Write reach.
func (s *Session) HeldRanks() []int { return s.LocalRanks }

// Write copies into a rank's window.
func (s *Session) Write(rank, offset int, data []byte) error {
	return s.ToDevice(s.Windows[rank]+Address(offset), data)
}

// Read copies from a rank's window.
func (s *Session) Read(rank, offset int, into []byte) error {
	return s.ToHost(into, s.Windows[rank]+Address(offset))
}

// exported names a window to another process. A Key can only name a whole allocation.
type exported struct {
	Arena  Key
	Offset int
}

// MapWindows maps the window of every peer that has one in its arena, if the ranks have a GPU each. It is collective.
func (s *Session) MapWindows() error { return s.MapWindowsOf(func(int) bool { return true }) }

// MapWindowsOf is MapWindows for some of the peers. It succeeds on all ranks or on none.
func (s *Session) MapWindowsOf(wanted func(rank int) bool) (err error) {
	if s.Path != GPUToGPU {
		return nil
	}
	var own *exported
	if block, found := s.Arena.blocks[s.Windows[s.Job.Rank()]]; found {
		own = &exported{Offset: block.Offset}
		own.Arena, err = s.Export(Address(block.Backing().DeviceAddress()))
	}
	all, err := Share(s.Job, own, err)
	if err != nil {
		return err
	}
	windows := slices.Clone(s.Windows)
	for rank, peer := range all {
		if err == nil && peer != nil && rank != s.Job.Rank() && wanted(rank) {
			windows[rank], err = s.mapWindow(peer)
		}
	}
	if err := Agree(s.Job, err); err != nil {
		_ = s.UnmapWindows() // some ranks may have succeeded, and all are about to free their arenas
		return err
	}
	copy(s.Windows, windows)
	return nil
}

func (s *Session) mapWindow(peer *exported) (Address, error) {
	mapping, err := s.Import(peer.Arena)
	if err != nil {
		return 0, fmt.Errorf("%w; the GPUs may lack peer access, or a launcher may have hidden the other one", err)
	}
	s.imports = append(s.imports, mapping)
	return mapping.Address + Address(peer.Offset), nil
}

// TryMapping finds out whether the GPUs reach each other, while another method can still be chosen. It is collective.
func (s *Session) TryMapping() error {
	if s.Path != GPUToGPU {
		return nil
	}
	err := InTurn(func() error { return s.AllocateWindow(1) }, s.MapWindows, s.UnmapWindows)
	trial := s.Arena
	s.Arena = nil
	clear(s.Windows)
	return cmp.Or(err, trial.close())
}

// UnmapWindows is collective: memory may be freed only once every peer has unmapped it.
func (s *Session) UnmapWindows() error { return Agree(s.Job, s.unmap()) }

func (s *Session) unmap() (err error) {
	for _, mapping := range s.imports {
		err = errors.Join(err, mapping.Close())
	}
	s.imports = nil
	return err
}

// HasAtomics reports whether CUDA promises this GPU atomic operations on a rank's memory of some kind.
// It does not over PCIe, and cannot be asked about a GPU that a launcher has hidden.
func (s *Session) HasAtomics(rank int, kind string) (bool, error) {
	if kind == HostMemory {
		return s.Device.driver.HasHostAtomics()
	}
	if slices.Contains(s.LocalRanks, rank) || s.Job.Host(rank) != s.Job.Host(s.Job.Rank()) { // only NVLink maps memory between hosts
		return true, nil
	}
	devices, err := cuda.Devices()
	for _, peer := range devices {
		if peer.UUID == s.uuids[rank] {
			return s.Device.driver.HasPeerAtomics(peer)
		}
	}
	return false, err
}
