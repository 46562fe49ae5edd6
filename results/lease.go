package results

import "time"

// Lease is in a record that was saved while its launch went on. Such a record has the status failed, which is
// true once the launch has died. The lease tells a reader whether it has.
type Lease struct {
	// Until is the time by which a launch that still runs will have saved its record again.
	Until time.Time `json:"until"`
	// Folder is one in which the launch holds a lock, and Lock names that lock and the kernel that has it.
	// Readers under the same kernel need not wait for Until.
	Folder string `json:"folder,omitempty"`
	Lock   string `json:"lock,omitempty"`
}
