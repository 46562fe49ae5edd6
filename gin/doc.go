// Package gin is one-sided communication between ranks, in the style of NCCL's GPU-initiated
// networking: puts and gets on windows, signals, counters and credits.
//
// Puts may land in any order. A weak signal vouches only for the put that it rides on. A strong
// signal vouches for every earlier put and signal to that peer on that context. Flush and counters
// are local: they say that a source may be reused or that fetched data may be read, and nothing of
// the target.
//
// Some transports move data only while both ranks are in a call to this package. Every wait fails
// with [ErrTimeout] after the job's timeout without progress, and at once when the job fails.
//
// It cuts its windows from one arena of host memory, which a [Comm] allocates and registers once. A window that
// does not fit is allocated and registered by itself. Either kind is zeroed and starts on a page, and operations are
// checked against the window, not the arena.
//
// The arena has room for 128 KiB of windows, or for what [Config.ArenaBytes] or [Config.ArenaShare] asks; setting both
// is an error. Free memory is the lesser of MemAvailable and the room under the limits of the process's cgroup and its
// ancestors. An ArenaBytes above a rank's portion of it starts from half that portion. If the reservation fails on any
// rank, all halve it, down to what the Comm's own control window needs. Each window is rounded up to a block, which
// wastes under 1% on one large window, and takes two more pages with [Config.Guard]. Windows from RegisterDevice have no guards.
package gin
