package gpup2p

import (
	"embed"
	"fmt"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/p2p"
	"github.com/ginbench/ginbench/internal/gpu"
)

//go:embed ptx
var modules embed.FS

var (
	prepareKernel = gpu.KernelKey{Test: testPrepare, Sharing: shareGPU}
	verifyKernel  = gpu.KernelKey{Test: testVerify, Sharing: shareGPU}
	bareKernel    = gpu.KernelKey{Test: testBare, Sharing: shareGPU}
)

// loneCopyBytes is the most that a thread copies by itself. Beyond it, its block does.
const loneCopyBytes = 256

// timedKernel picks the specialisation for a benchmark, among those that device/module.cu and
// device/nccl_kernels.cu build.
func (s *Backend) timedKernel(spec p2p.Spec, size int) gpu.KernelKey {
	key := gpu.KernelKey{Test: testNumbers[spec.Test], Op: opOf(spec), Sharing: shareGPU,
		Flags: gpu.Bit(spec.StrictOrder)*flagOrdered | gpu.Bit(spec.SeveralPuts())*flagSeveral}
	if s.MapsAll() {
		// Without atomics a signal must have one writer, and so the block posts together.
		together := spec.Op != p2p.Signal && size > loneCopyBytes || spec.Test == p2p.Bandwidth && spec.Op.Signals() && !s.atomics
		key.Flags |= gpu.Bit(together)*flagTogether | gpu.Bit(spec.Strong && spec.Op == p2p.Signal)*flagStrong
		return key
	}
	if s.config.Sharing == gin.ShareThread {
		key.Sharing = shareThread
	} else if s.config.Sharing == gin.ShareCTA && s.Method == gpu.NCCL {
		key.Sharing = shareCTA
	}
	strong := spec.Strong && (!spec.SeveralPuts() || s.Method == gpu.NCCL) // NCCL takes the strength at run time
	key.Flags |= gpu.Bit(strong)*flagStrong | gpu.Bit(spec.SkipCredit)*flagSkipCredit | gpu.Bit(spec.Aggregate && spec.Posts > 1)*flagAggregate
	return key
}

// neededKernels lists those that the run may launch.
func (s *Backend) neededKernels() []gpu.KernelKey {
	keys := []gpu.KernelKey{prepareKernel, verifyKernel}
	if s.request.Reference {
		keys = append(keys, bareKernel)
	}
	for _, spec := range s.request.Specs {
		for _, size := range []int{0, loneCopyBytes + 1} {
			if key := s.timedKernel(spec, size); !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

func (s *Backend) kernelName(key gpu.KernelKey) string {
	implementation := "Direct"
	if key == bareKernel {
		return "bare"
	} else if s.Method == gpu.Proxy && key.Test < testPrepare {
		implementation = "Proxy"
	}
	return fmt.Sprintf("%s_%s_%s_%s_%d", implementation, testNames[key.Test], opNames[key.Op], sharingNames[key.Sharing], key.Flags)
}

// moduleName is that of the module with a timed kernel, as device/make-ptx has it.
func (s *Backend) moduleName(key gpu.KernelKey) string {
	name := "direct_"
	if s.Method == gpu.Proxy {
		name = "proxy_"
	}
	switch test := strings.ToLower(testNames[key.Test]); {
	case key.Flags&flagSeveral != 0:
		name += "several"
	case key.Flags&flagAggregate != 0:
		name += test + "_aggregated"
	case key.Test == testBandwidth && key.Sharing == shareThread:
		name += test + "_thread"
	default:
		name += test
	}
	return "ptx/" + name + ".ptx.gz"
}

// loadKernels comes before any launch: a kernel that is loaded later could wait for one that spins.
func (s *Backend) loadKernels() (err error) {
	keys := s.neededKernels()
	s.kernels = map[gpu.KernelKey]gpu.Kernel{}
	if s.UsesGIN() {
		for _, key := range keys {
			if s.kernels[key], err = s.GIN.Load(key); err != nil {
				return err
			}
		}
		return nil
	}
	ptx, err := modules.ReadFile(s.moduleName(s.timedKernel(s.request.Specs[0], 0)))
	if err != nil {
		return err
	}
	var names []string
	for _, key := range keys {
		names = append(names, s.kernelName(key))
	}
	loaded, err := s.Load(ptx, names...)
	for i, kernel := range loaded {
		s.kernels[keys[i]] = kernel
	}
	return err
}
