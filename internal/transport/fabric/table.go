package fabric

import "sync/atomic"

// MaxWindows is how many windows can be live at once.
const MaxWindows = 1024

// WindowID names a window on every rank. No two live windows have the same Slot, and an id is not
// used again, so a late operation cannot land in a newer window.
type WindowID uint32

// Slot is below MaxWindows.
func (id WindowID) Slot() int { return int(id % MaxWindows) }

// Table finds a transport's record of a window by id, without a lock. Its zero value is empty.
type Table[Window any] struct {
	slots [MaxWindows]atomic.Pointer[entry[Window]]
}

type entry[Window any] struct {
	id     WindowID
	window *Window
}

// Store makes a window live.
func (t *Table[Window]) Store(id WindowID, window *Window) {
	t.slots[id.Slot()].Store(&entry[Window]{id, window})
}

// Delete ends a window's life.
func (t *Table[Window]) Delete(id WindowID) { t.slots[id.Slot()].Store(nil) }

// Load returns a live window, or nil.
func (t *Table[Window]) Load(id WindowID) *Window {
	if e := t.slots[id%MaxWindows].Load(); e != nil && e.id == id {
		return e.window
	}
	return nil
}
