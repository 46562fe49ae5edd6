package sys

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// CheckMemory fails if taking needed more bytes would exhaust the machine or this process's cgroup.
func CheckMemory(needed int64) error {
	if free := FreeMemory(); needed > free {
		return fmt.Errorf("not enough memory: %d bytes needed, %d bytes free", needed, free)
	}
	return nil
}

// FreeMemory is how many more bytes the machine and this process's cgroup can give.
func FreeMemory() int64 { return freeMemory(os.DirFS("/")) }

// cgroupFiles names what one version of cgroups calls a limit, the usage, and its reclaimable part.
type cgroupFiles struct{ root, limit, usage, activeCache, inactiveCache string }

var (
	cgroupV1 = cgroupFiles{"sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
		"total_active_file", "total_inactive_file"}
	cgroupV2 = cgroupFiles{"sys/fs/cgroup", "memory.max", "memory.current", "active_file", "inactive_file"}
)

func freeMemory(root fs.FS) int64 {
	free := int64(math.MaxInt64)
	if kib, ok := numberIn(root, "proc/meminfo", "MemAvailable:"); ok {
		free = kib << 10
	}
	memberships, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(memberships)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		switch {
		case len(fields) != 3:
		case fields[1] == "":
			free = min(free, cgroupV2.headroom(root, fields[2]))
		case slices.Contains(strings.Split(fields[1], ","), "memory"):
			free = min(free, cgroupV1.headroom(root, fields[2]))
		}
	}
	return max(free, 0)
}

// headroom is the least room under the limits of a group and its ancestors: Slurm sets the limit
// on the job, above the task's own group.
func (c cgroupFiles) headroom(root fs.FS, group string) int64 {
	room := int64(math.MaxInt64)
	for group = path.Clean("/" + group); ; group = path.Dir(group) {
		dir := path.Join(c.root, group)
		if limit, ok := numberIn(root, path.Join(dir, c.limit), ""); ok {
			usage, _ := numberIn(root, path.Join(dir, c.usage), "")
			active, _ := numberIn(root, path.Join(dir, "memory.stat"), c.activeCache)
			inactive, _ := numberIn(root, path.Join(dir, "memory.stat"), c.inactiveCache)
			room = min(room, limit-max(usage-active-inactive, 0))
		}
		if group == "/" {
			return room
		}
	}
}

// numberIn reads the number that follows key at the start of a line of a file.
func numberIn(root fs.FS, name, key string) (int64, bool) {
	text, _ := fs.ReadFile(root, name)
	for line := range strings.Lines(string(text)) {
		if rest, found := strings.CutPrefix(line, key); found {
			if fields := strings.Fields(rest); len(fields) > 0 {
				number, err := strconv.ParseInt(fields[0], 10, 64)
				return number, err == nil
			}
		}
	}
	return 0, false
}
