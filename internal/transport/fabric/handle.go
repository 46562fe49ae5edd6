package fabric

import (
	"fmt"
)

// Handle is an open domain. The transport package exports it under a type of its own, which keeps
// the contract out of the public API.
type Handle struct {
	job       Job
	domain    Domain
	lastID    WindowID
	inUse     [MaxWindows]bool
	replayers []Replayer
	open      func(Job, string) (Domain, error)
}

// NewHandle pairs a domain with the job that it connects.
func NewHandle(job Job, domain Domain) *Handle { return &Handle{job: job, domain: domain} }

// Job returns the handle's job.
func (h *Handle) Job() Job { return h.job }

// Domain returns the handle's domain.
func (h *Handle) Domain() Domain { return h.domain }

// SetReplayers is called by each communicator as it opens, with one for each context or with none.
func (h *Handle) SetReplayers(byContext []Replayer) { h.replayers = byContext }

// Replayer returns that of a context of the newest communicator, or nil if its endpoints are not Loopers.
func (h *Handle) Replayer(context int) Replayer {
	if len(h.replayers) == 0 {
		return nil
	}
	return h.replayers[context]
}

// ReserveID returns an id for a new window. Ranks that reserve and release in the same order agree.
func (h *Handle) ReserveID() (WindowID, error) {
	for range MaxWindows {
		h.lastID++
		if !h.inUse[h.lastID.Slot()] {
			h.inUse[h.lastID.Slot()] = true
			return h.lastID, nil
		}
	}
	return 0, fmt.Errorf("at most %d windows can be live at once", MaxWindows)
}

// ReleaseID undoes ReserveID.
func (h *Handle) ReleaseID(id WindowID) { h.inUse[id.Slot()] = false }

// Peer names a rank in a message.
func Peer(job Job, rank int, address string) string {
	if address != "" {
		address = " at " + address
	}
	return fmt.Sprintf("rank %d (host %s)%s", rank, job.Host(rank), address)
}

// Abandon ends a job, if it is one that can be ended, for a failure in the background that has no
// caller to be returned to. Otherwise a peer would time out, and blame whom it waited for.
func Abandon(job Job, cause error) {
	if job, able := job.(interface{ Abort(error) error }); able {
		_ = job.Abort(cause)
	}
}
