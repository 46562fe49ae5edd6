package run

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// topic is the identity of a warning or a note, which the launches of --repeat print once between them. Each still
// records its own. Most remarks are their own topic; one whose figures differ in every launch has a constant.
type topic string

const oddSizes topic = "odd sizes"

// topicsVariable names an inherited descriptor, of a file that lists the topics which have been printed.
const topicsVariable, topicsName = "GINBENCH_WARNED_FD", "ginbench-warned"

// shareTopics makes that file, for the launches that this process starts.
func shareTopics() error {
	if topicsFile() != "" {
		return nil
	}
	fd, err := unix.MemfdCreate(topicsName, 0)
	if err != nil {
		return fmt.Errorf("create the list of warnings: %w", err)
	}
	return os.Setenv(topicsVariable, strconv.Itoa(fd))
}

// topicsFile is empty if there is no list. A launcher passes on the variable, but not the descriptor.
func topicsFile() string {
	path := "/proc/self/fd/" + os.Getenv(topicsVariable)
	if target, _ := os.Readlink(path); !strings.HasPrefix(target, "/memfd:"+topicsName) {
		return ""
	}
	return path
}

// isNew reports whether the topic is not in the list, and adds it.
func (t topic) isNew() bool {
	path, line := topicsFile(), fmt.Sprintf("%x\n", sha256.Sum256([]byte(t)))
	earlier, err := os.ReadFile(path)
	if err == nil && strings.Contains(string(earlier), line) {
		return false
	}
	_ = os.WriteFile(path, append(earlier, line...), 0) // at worst it is printed again
	return true
}
