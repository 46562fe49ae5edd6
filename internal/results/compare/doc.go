// Package compare judges new launches against baselines and against absolute limits.
//
// It takes each launch as one observation of each row, and tests the row as follows.
//
//  1. Each side's figure is the trimmed mean of its launches' logarithms: 20% off each end, but nothing off five
//     launches or fewer.
//  2. Yuen's t test gives the p-value and the interval, with the larger of the pooled and the unpooled standard error,
//     and pooled degrees of freedom.
//  3. The spread counts as at least 0.5%, or as the rounding error where all figures have three decimals or fewer.
//     Figures with two decimals must differ by more than 0.01, and percentiles by more than one tick of the clock
//     unless the means have moved too.
//  4. Holm's correction holds the two-sided risk to 1% over all rows and baselines.
//  5. With fewer than 10 launches on a side, a bimodal distribution could have put most of each side in one mode by
//     chance. So each launch is classed as fast or slow, by a cut midway between the sides, and the probability of a
//     separation at least this good is computed for the mixing weights that make it likeliest. It must be at most 1%
//     if the sides are completely separated, and 0.2% otherwise.
//  6. If no adjacent size agrees with the row, that probability is multiplied by the number of rows. This applies where
//     a side has one or two launches, or has fewer than 20 and the separation is not complete.
//  7. The row has too little evidence if the baseline had a slow period that ended: three or more launches in a row,
//     too many for chance, that were as slow as the new ones.
//
// docs/validation.md has the resulting rates of false alarms, and the power.
package compare
