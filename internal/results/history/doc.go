// Package history finds where the figures of a long run of launches shifted, and where they drift.
//
// Each row's changes come from a [statistics.Trend]. They are gathered over sizes (findings.go), and set beside what
// changed in the environment (facts.go). One launch that repeats its sweep has an analysis of its own (burnin.go).
//
// # Changes between launches
//
// The cuts come from circular binary segmentation of logarithms with the Mann-Whitney test, at a level of 1% over all
// rows and places. Penalised least squares then fits flat and sloping pieces, without the values that are over 4 robust
// deviations from a stretch's main mode. Launches are taken to be independent, so a slow week is two shifts.
//
//   - A shift is an abrupt change of at least the threshold, between levels of at least 3 launches each. Its date is
//     that of the first shifted launch.
//   - A drift is slopes and smaller steps that go one way and add up to the threshold. A shift ends it. It is fitted
//     against the count of launches, and its daily rate is the total over the days that it took.
//   - A slow period is at least 3 slow launches in a row that chance would hardly have put together, and that are too
//     few or too recent to be two shifts.
//   - A row's mean is also reported where it grew worse by 25% or more and the median did not.
//
// A row uses its mean throughout if the latest launch, or most launches, lack the statistic. Launches that failed, were
// interrupted or flagged, or are dated over a day ahead, are left out and named.
//
// A fact of the environment is listed if it changes within 2 launches of a shift and otherwise stays put. One that
// changes all the time is listed only if its name has the word commit, git, sha, rev, revision, version, build, tag or
// library. Counters are taken from up to 20 launches after a change for the worse. [series.CompareHosts] decides
// whether the hosts account for a change.
//
// # Burn-ins
//
// A row's usual time is its mean in the level of its fastest quarter of cycles. A stall is a round that took 0.1 s
// longer and 3 times as long as the longest round of the row's calmest cycle. The time in which rank 0 prints and saves
// is not watched.
//
// A slow period lasts at least 1 s. In it, 3 successive cycles of a row, or 3 successive rows, are slower than usual by
// the threshold and by 4 times the row's noise. Finding one takes 6 cycles.
//
// A record keeps at most 1,024 cycles and about 10,000 rows. When it is full, every other cycle is dropped, and the
// [results.Period] of a row that is kept covers those dropped after it. A period therefore shows only its longest
// stall.
package history
