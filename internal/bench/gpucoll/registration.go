// Package gpucoll has a name that package cli still takes from here. The code is in collective/gpucoll.
package gpucoll

import "github.com/ginbench/ginbench/internal/gpu"

// Registration is gpu.Registration.
type Registration = gpu.Registration
