package gpu

import "github.com/ginbench/ginbench/internal/gpu/cuda"

// LSATeams gives, for each rank, the first rank of its LSA team: the GPUs between which NCCL maps windows for
// loads and stores. It follows Join, and is collective.
func (n *GIN) LSATeams() ([]int, error) {
	var first int32
	err := n.context.Do(func() error { return errorOf(n.lsaTeam(n.handle, &first)) })
	return Share(n.job, int(first), err)
}

// PeerWindow gives where this GPU finds the window of a rank of its LSA team. It follows a Connect with MapsPeers.
func (n *GIN) PeerWindow(peer int) (cuda.Address, error) {
	var window cuda.Address
	err := n.context.Do(func() error { return errorOf(n.peerWindow(n.handle, int32(peer), &window)) })
	return window, err
}
