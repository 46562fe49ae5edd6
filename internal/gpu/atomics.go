package gpu

import (
	"slices"

	"github.com/ginbench/ginbench/internal/gpu/cuda"
)

// HasAtomics reports whether CUDA promises this GPU atomic operations on a rank's memory of some kind.
// It does not over PCIe, and cannot be asked about a GPU that a launcher has hidden.
func (s *Session) HasAtomics(rank int, kind string) (bool, error) {
	if kind == HostMemory {
		return s.Device.HasHostAtomics()
	}
	if slices.Contains(s.LocalRanks, rank) {
		return true, nil
	}
	devices, err := cuda.Devices()
	for _, peer := range devices {
		if peer.UUID == s.uuids[rank] {
			return s.Device.HasPeerAtomics(peer)
		}
	}
	return false, err
}
