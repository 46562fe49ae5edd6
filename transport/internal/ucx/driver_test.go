//go:build ucx && cgo

package ucx

import "testing"

func TestLockedMemoryIsCountedForEveryNIC(t *testing.T) {
	for nics, resources := range [][]string{
		{"tcp/lo", "posix/memory"},
		{"rc_mlx5/mlx5_0:1", "ud_verbs/mlx5_0:1", "tcp/ib0"},
		{"rc_mlx5/mlx5_0:1", "dc_mlx5/mlx5_0:1", "rc_mlx5/mlx5_1:1"},
	} {
		if locked := (&driver{resources: resources}).Rules().LockedBytes; locked != int64(nics)*lockedBytes {
			t.Errorf("%v: %d bytes", resources, locked)
		}
	}
}
