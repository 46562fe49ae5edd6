// Package dynlib loads shared libraries at run time, so that the binary starts without them.
package dynlib

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/ebitengine/purego"
)

// Library is a loaded shared library. It stays loaded.
type Library struct {
	Name   string
	Handle uintptr
}

// Open loads the first of the named libraries that can be loaded. Its symbols become global, as the
// plug-ins of libpmix and the network libraries expect.
func Open(names ...string) (Library, error) {
	runtime.LockOSThread() // dlerror answers for the calling thread
	defer runtime.UnlockOSThread()
	var problems []string
	for _, name := range names {
		handle, err := purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_GLOBAL)
		if err == nil {
			return Library{name, handle}, nil
		}
		problems = append(problems, err.Error())
	}
	return Library{}, errors.New(strings.Join(problems, "; "))
}

// Choices lists where to look for a library: only where a variable says, if that is set, or else on the loader's path and
// then under the prefix, if there is one.
func Choices(variable, name, prefix string) []string {
	if named := os.Getenv(variable); named != "" {
		return []string{named}
	}
	if prefix == "" {
		return []string{name}
	}
	return []string{name, prefix + "/lib/" + name, prefix + "/lib64/" + name}
}

// Bind points function, which must have the C function's signature, at a symbol.
func Bind[Func any](library Library, symbol string, function *Func) error {
	address, err := purego.Dlsym(library.Handle, symbol)
	if err != nil {
		return fmt.Errorf("%s lacks %s", library.Name, symbol)
	}
	purego.RegisterFunc(function, address)
	return nil
}

// SetDefault sets one of a library's variables, unless the user has.
func SetDefault(name, value string) {
	if _, set := os.LookupEnv(name); !set {
		_ = os.Setenv(name, value) // which fails only for a malformed name
	}
}
