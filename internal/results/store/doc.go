// Package store keeps records in a folder, one file a launch, which never changes once the launch has ended. Writers
// cannot collide: a file gets its name only when it is whole, and the name follows from the launch.
//
// A launch is in the store from its start, in a file that ends in .unfinished.json, and its final record takes that
// file's place. Rank 0 saves that file between rounds, for as long as saving has taken under a second and a fiftieth of
// the run. With a large record or a slow disk, a killed launch can therefore lack the rows of its last 15 seconds, or
// at worst of its last two minutes.
//
// On a launch's own host, a reader knows at once whether it has died. On another host the reader waits until the launch
// saves again, which takes at most 45 seconds unless the disk is slow. That needs the hosts' clocks to agree within
// about 30 seconds.
package store
