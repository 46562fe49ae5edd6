// Package compare judges new launches against baselines and against absolute limits.
//
// A launch is one observation of each row: the logarithm of its figure. Yuen's t test on trimmed means gives the change
// and its interval, from the differences within turns where the sides took turns. A row has moved if its change
// reaches the threshold, is significant after Holm's correction to 1%, and separates the sides too well for launches
// that fall into two modes to have done so by chance. It is unchanged if its interval rules out the threshold, or
// nearly does while that of the sizes around it does. Anything else is too little evidence, and so is a slowdown
// that the figures' resolution or a slower machine would account for, and a row that gained less than its machine.
//
// The mean is tested beside the statistic that was asked for, and takes its place where it comes out worse.
//
// Sides that take turns may be compared after every turn, until [Result.Settled].
//
// docs/validation.md has the rates of false alarms and the power.
//
// # How many launches it takes
//
// Trimming sets aside a fifth of the launches at each end, so a slowdown of fewer launches than that does not count.
// Three launches against three never show a regression. Three new ones can against 4 of the baseline, two against 7,
// and one against 37.
//
// A row that only rules out 1.3 times the threshold can be settled by the two sizes on each side of it.
//
// Launches took turns if there are at least 3 pairs of neighbours in time, which hold 80% of each side. They may stop
// early only when a sequential sign test confirms every verdict. Its error rate is 0.5% over all rows for a regression
// and 1% for a pass, however often it is looked at.
//
// # Means and limits
//
// A mean is a regression if it is significantly slower by more than the threshold, over at least three new launches. A
// mean that is 1.5 times as slow, overall and in three launches or half of them, is too little evidence at best.
//
// A limit is broken if a fifth of the new launches break it. A max_us that names no statistic holds each launch's
// median. It is also broken if the mean is over 1.5 times the limit in a fifth of the launches, and in at least three
// or most of them.
//
// # Odd launches
//
//   - Means are compared if any new launch, or most of the baseline, has no median.
//   - A launch that lacks the percentile that was asked for, or whose figure is not positive, is left out of that row.
//     If the launch is new, the row cannot pass.
//   - A launch of the baseline that failed or is flagged is left out and named.
//   - A row has too little evidence if the baseline had a like slow period of 3 launches or more that ended. So it has
//     if the sides differ only in the last digit printed, or by one tick of the clock while their means agree.
//   - A burn-in that was interrupted after a whole cycle is one launch.
//   - A launch that is dated over a day ahead is noted. It fails the comparison if --new_last or --new_since chose it.
//   - A launch of check or doctor is not counted. It fails the comparison if it failed, or if the new side has nothing
//     else.
//   - A baseline's log that gives no number of ranks is taken to have that of the new side, unless that side has
//     several or the ratio of busbw to algbw differs.
//   - nccl-tests' rows of size 0 time nothing, and are not judged.
//   - A new launch is named as a spike if it is 1.5 times as slow as both the baseline and the middle new launch, and 5
//     deviations out.
//
// The comparison fails if the new side has a failed, unreadable or empty launch or a dead pair, or lacks a row of the
// baseline. It also fails if one new launch lacks a size that all of the baseline's have, if a limit matches no row, or
// if a launch lacks a limit's figure.
package compare
