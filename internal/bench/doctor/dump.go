package doctor

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/ginbench/ginbench/internal/sys/topology"
)

// CheckRoot refuses a dump that is no copy of /sys, is empty, or whose links would mix in this machine's files.
func CheckRoot(root string) error {
	if root == topology.Sysfs {
		return nil
	}
	top, err := filepath.Abs(root)
	if err == nil {
		top, err = filepath.EvalSymlinks(top)
	}
	if err != nil {
		return fmt.Errorf("GINBENCH_SYSFS: %w", err)
	}
	entries, err := os.ReadDir(top)
	if err != nil {
		return fmt.Errorf("GINBENCH_SYSFS: %w", err)
	}
	if !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return slices.Contains([]string{"bus", "class", "devices"}, e.Name()) }) {
		return fmt.Errorf("GINBENCH_SYSFS: %s has no bus, class or devices; name the folder that is the copy of /sys", root)
	}
	empty := true
	err = filepath.WalkDir(top, func(path string, entry fs.DirEntry, _ error) error { // an unreadable folder is skipped by its check
		empty = empty && (entry == nil || !entry.Type().IsRegular())
		if entry == nil || entry.Type() != fs.ModeSymlink {
			return nil
		}
		inside := func(path string) bool {
			relative, _ := filepath.Rel(top, path)
			return filepath.IsLocal(relative)
		}
		if target, _ := os.Readlink(path); !filepath.IsAbs(target) && inside(filepath.Join(filepath.Dir(path), target)) {
			return nil
		}
		if target, _ := filepath.EvalSymlinks(path); target != "" && !inside(target) {
			return fmt.Errorf("GINBENCH_SYSFS: %s leads out of the dump, to this machine's %s; remove the link", path, target)
		}
		return nil
	})
	if err == nil && empty {
		return fmt.Errorf("GINBENCH_SYSFS: %s holds no file; class and bus are mostly links, so copy devices too", root)
	}
	return err
}
