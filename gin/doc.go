// Package gin cuts its windows from one arena of host memory, which a [Comm] allocates and registers once. A window that
// does not fit is allocated and registered by itself. Either kind is zeroed and starts on a page, and operations are
// checked against the window, not the arena.
//
// The arena has room for 128 KiB of windows, or for what [Config.ArenaBytes] or [Config.ArenaShare] asks; setting both
// is an error. Free memory is the lesser of MemAvailable and the room under the limits of the process's cgroup and its
// ancestors. An ArenaBytes above a rank's portion of it starts from half that portion. If the reservation fails on any
// rank, all halve it, down to what the Comm's own control window needs. Each window is rounded up to a block, which
// wastes under 1% on one large window, and takes two more pages with [Config.Guard]. Windows from RegisterDevice have no guards.
package gin
