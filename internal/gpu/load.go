package gpu

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"io"
	"slices"
	"unsafe"
)

// Kernel is code that has been loaded, from PTX or from the library for NCCL's GIN.
type Kernel struct {
	MaxThreads int // in a block
	// Launch puts the kernel on the stream, with a copy of its one argument. On GIN the library sets the number of blocks.
	Launch func(blocks, threads int, argument unsafe.Pointer) error
}

// Load has the driver compile the named kernels of a compressed module of PTX, and no others.
func (s *Session) Load(compressed []byte, names ...string) ([]Kernel, error) {
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, err
	}
	ptx, err := io.ReadAll(reader)
	if err != nil {
		return nil, err
	}
	module, err := s.context.Load(keepKernels(ptx, names))
	if err != nil {
		return nil, err
	}
	kernels := make([]Kernel, len(names))
	for i, name := range names {
		function, err := module.Function(name)
		if err != nil {
			return nil, err
		}
		kernels[i] = Kernel{function.MaxThreads, func(blocks, threads int, argument unsafe.Pointer) error {
			return s.context.Launch(function, blocks, threads, argument)
		}}
	}
	return kernels, nil
}

// CompileOne is Compile for a workload that has one kernel: the named one of the PTX, or on GIN the one with the key.
func (s *Session) CompileOne(compressed []byte, name string, key KernelKey) (kernel Kernel, err error) {
	err = s.Compile(func() (err error) {
		if s.UsesGIN() {
			kernel, err = s.GIN.Load(key)
			return err
		}
		kernels, err := s.Load(compressed, name)
		if err == nil {
			kernel = kernels[0]
		}
		return err
	})
	return kernel, err
}

// keepKernels removes the other kernels from nvcc's PTX, in which only a function ends with a brace at
// the start of a line.
func keepKernels(ptx []byte, names []string) (kept []byte) {
	for _, function := range bytes.SplitAfter(ptx, []byte("\n}\n")) {
		declarations, kernel, found := bytes.Cut(function, []byte(".visible .entry "))
		if name, _, _ := bytes.Cut(kernel, []byte("(")); found && !slices.Contains(names, string(name)) {
			function = declarations
		}
		kept = append(kept, function...)
	}
	return kept
}

// Compile runs load where kernels are launched, for as long as the driver takes. It is collective.
func (s *Session) Compile(load func() error) error {
	done := make(chan error, 1)
	go func() {
		defer close(done)
		if s.Launches() {
			done <- load()
		}
	}()
	exchanges := 0
	err := s.outwait(done, func([]progress) error {
		if exchanges++; exchanges == 2 && s.Progress != nil {
			s.Progress("the driver is compiling the GPU kernels, which does not count against -T")
		}
		return nil
	})
	return cmp.Or(err, <-done) // without that wait, the context could be freed under load
}
