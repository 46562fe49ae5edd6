package bounded

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestTheLimitIsExact(t *testing.T) {
	const limit = 1 << 20
	want := strings.Repeat("0123456789abcdef", limit/16)
	if got, err := Read(strings.NewReader(want), 0, limit); got != want {
		t.Errorf("%d bytes, error %v", len(got), err)
	}
	if _, err := Read(strings.NewReader(want+"x"), 0, limit); !errors.Is(err, TooLarge(limit)) {
		t.Errorf("one byte more gave %v", err)
	}
	if _, err := ReadText("/dev/zero", limit); !errors.Is(err, TooLarge(limit)) {
		t.Errorf("/dev/zero gave %v", err)
	}
}

func fifo(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAFIFOsWriterMayOpenItSecond(t *testing.T) {
	path := fifo(t)
	file, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if err := os.WriteFile(path, []byte("\xff\xfea\x00"), 0); err != nil {
		t.Fatal(err)
	}
	if got, err := Read(Decoded(file), 0, 8); got != "a" {
		t.Errorf("%q, error %v", got, err)
	}
}

func TestAFIFOWithoutAWriterIsRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for a writer")
	}
	if _, err := ReadText(fifo(t), 8); !errors.Is(err, ErrNoWriter) {
		t.Error(err)
	}
}
