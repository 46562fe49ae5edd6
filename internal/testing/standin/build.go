package standin

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ginbench/ginbench/internal/testing/needs"
)

// sourceFolders are the stand-ins' and the kernels'.
func sourceFolders() (standIns, kernels string) {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(here), "testdata"), filepath.Join(filepath.Dir(here), "../../gpu/device")
}

func needCompiler(t *testing.T) {
	t.Helper()
	_, absent := exec.LookPath("g++")
	needs.Component(t, "g++", absent)
}

func compile(compiler string, arguments ...string) error {
	command := exec.Command(compiler, arguments...)
	command.Dir, _ = sourceFolders()
	if said, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, said)
	}
	return nil
}

var commonFlags = []string{"-std=c++20", "-O1", "-pthread", "-I.", "-I../../../gpu"}

// inputsHash covers the compiler's version and every source.
var inputsHash = sync.OnceValues(func() ([]byte, error) {
	hash := sha256.New()
	version, err := exec.Command("g++", "--version").Output()
	hash.Write(version)
	standIns, kernels := sourceFolders()
	for _, pattern := range []string{standIns + "/*", kernels + "/*", standIns + "/../../ptx/*.go", standIns + "/../../ptx/*/*.go"} {
		files, listing := filepath.Glob(pattern)
		err = errors.Join(err, listing)
		for _, file := range files {
			text, reading := os.ReadFile(file)
			err = errors.Join(err, reading)
			hash.Write(fmt.Appendf(nil, "%s %d %s", filepath.Base(file), len(text), text))
		}
	}
	return hash.Sum(nil), err
})

// Build compiles a file of testdata, unless the user's cache has the result, and returns the path of
// that. It has the given name, in a folder of its own. A compile error fails the test.
func Build(t *testing.T, source, name string, flags ...string) string {
	t.Helper()
	needCompiler(t)
	output, err := buildOnce(name, []string{"g++"}, slices.Concat(commonFlags, []string{source}, flags)...)
	if err != nil {
		t.Fatal(err)
	}
	return output
}

func buildOnce(name string, compiler []string, arguments ...string) (string, error) {
	inputs, err := inputsHash()
	if err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "ginbench", "standin")
	key := sha256.Sum256(fmt.Appendf(nil, "%x %q %q", inputs, name, arguments))
	folder := filepath.Join(cache, fmt.Sprintf("%x", key[:12]))
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return "", err
	}
	// The tests of several packages may want the same file at once.
	lock, err := os.Open(folder)
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Flock(int(lock.Fd()), unix.LOCK_EX)
	}
	if err != nil {
		return "", err
	}
	output := filepath.Join(folder, name)
	if _, err := os.Stat(output); !errors.Is(err, fs.ErrNotExist) {
		return output, errors.Join(err, os.Chtimes(folder, time.Time{}, time.Now()))
	}
	if err := compile(compiler[0], slices.Concat(compiler[1:], []string{"-o", output + ".part"}, arguments)...); err != nil {
		return "", err
	}
	removeUnused(cache)
	return output, os.Rename(output+".part", output)
}

// removeUnused keeps the cache from growing with every edit. A failure only leaves it larger.
func removeUnused(cache string) {
	entries, _ := os.ReadDir(cache)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 7*24*time.Hour {
			_ = os.RemoveAll(filepath.Join(cache, entry.Name()))
		}
	}
}

// NeedThreadSanitizer skips the test unless an empty program builds and runs with it.
func NeedThreadSanitizer(t *testing.T) {
	t.Helper()
	needCompiler(t)
	program, absent := buildOnce("empty", []string{"g++"}, "-fsanitize=thread", "empty.cc")
	if absent == nil {
		absent = exec.Command(program).Run()
	}
	needs.Component(t, "tsan", absent)
}
