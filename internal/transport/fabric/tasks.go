package fabric

import "context"

type ranksPerTaskKey struct{}

// WithRanksPerTask returns a context for launch.Job.Join. Each process that a launcher has started then
// becomes the first of so many consecutive ranks, and starts the others.
func WithRanksPerTask(ctx context.Context, ranks int) context.Context {
	return context.WithValue(ctx, ranksPerTaskKey{}, ranks)
}

// RanksPerTask is what WithRanksPerTask was given, and at least 1.
func RanksPerTask(ctx context.Context) int {
	ranks, _ := ctx.Value(ranksPerTaskKey{}).(int)
	return max(ranks, 1)
}
