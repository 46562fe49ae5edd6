package results

// Cost is what an option adds to the time of an iteration: strong signals over weak, checking credits over skipping, or
// holding the doorbell over ringing it for each put. The variants have a round each in every turn.
//
// With the Option "algorithm", it is what this row's Algorithm adds over the fastest of those that it took turns with.
type Cost struct {
	Option string `json:"option"` // signal, credit or aggregate, as in Row.TookEffect, or algorithm
	// US is the difference between the rows with the option and those without it, in their medians or, for a stream, in
	// their means. In records of release 4481656 it is the median, over the turns, of the difference in the rounds' means.
	US float64 `json:"us"`
	// LowUS and HighUS are its 95% interval within this launch. They are nil if there were too few turns.
	LowUS  *float64 `json:"low_us,omitempty"`
	HighUS *float64 `json:"high_us,omitempty"`
	// WithoutUS is the time without the option.
	WithoutUS float64 `json:"without_us"`
	Turns     int     `json:"turns"`
}

// Sender is one of several ranks that stream at once.
type Sender struct {
	Rank int `json:"rank"`
	// Share is its part, from 0 to 1, of what landed while all were sending.
	Share float64 `json:"share"`
	// Starved says that this is under half the median share of the others whose streams, like its own, leave their host or stay within it.
	Starved bool `json:"starved,omitempty"`
}

// Impact sets a row that was measured under a load against the same row measured alone.
type Impact struct {
	// Median and P99 are the loaded time over the time alone.
	Median *float64 `json:"median"`
	P99    *float64 `json:"p99"`
	// LoadBytesPerS is the rate at which the load's data landed while the row was timed.
	LoadBytesPerS *float64 `json:"load_bytes_per_s"`
}
