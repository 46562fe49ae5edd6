package dynlib

import (
	"fmt"
	"unsafe"

	"github.com/ebitengine/purego"
)

// SendStdoutToStderr makes C's stdout another name for its stderr, as glibc allows. File descriptor 1,
// and so Go's os.Stdout, stays as it is.
func SendStdoutToStderr() error {
	var streams [2]*uintptr
	for i, name := range []string{"stdout", "stderr"} {
		address, err := purego.Dlsym(purego.RTLD_DEFAULT, name)
		if err != nil {
			return fmt.Errorf("find C's %s: %w", name, err)
		}
		streams[i] = *(**uintptr)(unsafe.Pointer(&address))
	}
	*streams[0] = *streams[1]
	return nil
}
