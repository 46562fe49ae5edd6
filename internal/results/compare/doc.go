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
package compare
