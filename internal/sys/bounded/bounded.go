// Package bounded reads a user's file or pipe whole, up to a limit.
package bounded

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// TooLarge is the error for an input of more than so many bytes.
type TooLarge int

func (limit TooLarge) Error() string {
	if limit < 1<<20 {
		return fmt.Sprintf("larger than the limit of %d KiB", limit>>10)
	}
	return fmt.Sprintf("larger than the limit of %d MiB", limit>>20)
}

// ErrNoWriter is the error for a pipe that is empty, and that no process has open for writing.
var ErrNoWriter = errors.New("nothing writes to this pipe")

// writerGrace lets the two ends of a FIFO start in either order. A writer that has opened it may take any time.
const writerGrace = 1500 * time.Millisecond

// File is open for reading.
type File struct {
	fs.FileInfo
	file        *os.File
	awaitWriter bool
}

// Open does not block on a FIFO. Errors do not name the file.
func Open(name string) (*File, error) {
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &File{info, file, info.Mode().Type() == fs.ModeNamedPipe}, nil
}

func (f *File) Read(buffer []byte) (int, error) {
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		n, err := f.file.Read(buffer)
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return n, errors.Unwrap(err)
		case n > 0 || !f.awaitWriter:
			f.awaitWriter = false
			return n, err
		case time.Since(start) > writerGrace:
			return 0, ErrNoWriter
		}
	}
}

// ReadAt is only for a regular file.
func (f *File) ReadAt(buffer []byte, offset int64) (int, error) { return f.file.ReadAt(buffer, offset) }

// Close cannot lose anything, so it has no error.
func (f *File) Close() { _ = f.file.Close() }

// ReadFile is Open and Read.
func ReadFile(name string, limit int) (string, error) {
	file, err := Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return Read(file, file.Size(), limit)
}

// Read takes little more memory than what it has read. size is the least that will come, or 0.
func Read(reader io.Reader, size int64, limit int) (string, error) {
	if size > int64(limit) {
		return "", TooLarge(limit)
	}
	text, piece := new(strings.Builder), make([]byte, 32<<10)
	text.Grow(int(size))
	for {
		n, err := reader.Read(piece)
		needed := text.Len() + n
		if needed > limit {
			return "", TooLarge(limit)
		}
		if needed > text.Cap() {
			// Pages cost nothing until they are written, while each step leaves a copy behind. So the steps are few.
			room := limit
			for room/8 >= needed {
				room /= 8
			}
			larger := new(strings.Builder)
			larger.Grow(room)
			larger.WriteString(text.String())
			text = larger
		}
		text.Write(piece[:n])
		if errors.Is(err, io.EOF) {
			return text.String(), nil
		} else if err != nil {
			return "", err
		}
	}
}

// Decoded gives UTF-8, which the input is unless a byte order mark says that it is UTF-16.
func Decoded(reader io.Reader) io.Reader {
	return transform.NewReader(reader, unicode.BOMOverride(transform.Nop))
}

// ReadText is ReadFile of what Decoded gives.
func ReadText(name string, limit int) (string, error) {
	file, err := Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return Read(Decoded(file), file.Size(), limit)
}
