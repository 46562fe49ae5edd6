package compare

import (
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/verdict"
	"github.com/ginbench/ginbench/results"
)

// The JSON names in this file are a promise to scripts: add to them, and change none.

// Outcome is compare's word for what a row, or a whole comparison, comes to. It says more than its Verdict.
type Outcome string

// The outcomes. The last three are given only to a whole comparison.
const (
	Regression        Outcome = "regression"
	Improvement       Outcome = "improvement"
	NoChange          Outcome = "no_change"
	TooLittleEvidence Outcome = "too_little_evidence"
	Failed            Outcome = "failed"
	LimitBroken       Outcome = "limit_broken"
	WithinLimits      Outcome = "within_limits"
)

var worstFirst = []Outcome{Failed, Regression, LimitBroken, TooLittleEvidence, Improvement, NoChange, WithinLimits}

// Compare orders outcomes with the worst first.
func (o Outcome) Compare(other Outcome) int {
	return slices.Index(worstFirst, o) - slices.Index(worstFirst, other)
}

// Verdict is what the outcome means for a gate.
func (o Outcome) Verdict() results.Verdict {
	switch o {
	case Improvement, NoChange, WithinLimits:
		return results.Accepted
	case TooLittleEvidence:
		return results.CannotTell
	}
	return results.Rejected
}

// String gives the outcome in words.
func (o Outcome) String() string { return strings.ReplaceAll(string(o), "_", " ") }

// Result is a whole comparison. Its strings hold users' text as it came, so whoever shows them escapes them.
type Result struct {
	FormatVersion int              `json:"format_version"`
	Outcome       Outcome          `json:"verdict"`
	Summary       string           `json:"summary"` // one line, which begins with the verdict
	Threshold     float64          `json:"threshold"`
	Statistic     series.Statistic `json:"statistic"`    // as requested; each row has the one it used
	NewLaunches   int              `json:"new_launches"` // those that count as evidence
	Baselines     []BaselineUsed   `json:"baselines"`
	Problems      []string         `json:"problems"` // any one makes the verdict Failed
	Findings      []Finding        `json:"findings"` // the most severe first
	Rows          []Row            `json:"rows"`     // by baseline, curve and size
	Limits        []LimitCheck     `json:"limits"`
	Differences   []Difference     `json:"differences"`
	Notes         []string         `json:"notes"`
	Across        Dimension        `json:"across,omitempty"` // set by Across

	// Unjudged counts the new rows that have neither a baseline nor a limit.
	Unjudged int `json:"-"`

	names   series.Names
	doubts  []string // what could not be compared at all, which rules out a pass
	settled bool
}

// Verdict is stricter than the exit code, which passes rows that no limit selects where there is no baseline.
func (r *Result) Verdict() results.Verdict {
	if r.Unjudged > 0 {
		return verdict.Worst(r.Outcome.Verdict(), results.CannotTell)
	}
	return r.Outcome.Verdict()
}

// Settled reports whether the sides may stop taking turns: every row has a verdict that is safe to act on, however
// often they have been compared before.
func (r *Result) Settled() bool { return r.settled }

// Sides has the values that a row of Across sets against each other.
type Sides struct {
	Base string `json:"base"`
	New  string `json:"new"`
}

// BaselineUsed counts a baseline's launches.
type BaselineUsed struct {
	Name     string `json:"name"`
	Launches int    `json:"launches"`
	LeftOut  int    `json:"left_out"` // failed or flagged
}

// Row is one key of the new side against one baseline.
type Row struct {
	Baseline string `json:"baseline"`
	series.Key
	Statistic      series.Statistic `json:"statistic"`
	Unit           string           `json:"unit"`
	HigherIsBetter bool             `json:"higher_is_better"`
	Base           Side             `json:"base"`
	New            Side             `json:"new"`
	// Change is New.Value / Base.Value - 1, so a regression is positive for a time and negative for a rate.
	Change   *float64  `json:"change"`
	Interval *Interval `json:"interval_95"`
	P        *float64  `json:"p_value"` // two-sided, before the correction for the number of rows
	Outcome  Outcome   `json:"verdict"`
	// MoreLaunches is set for too little evidence, unless no likely number of launches would settle the row.
	MoreLaunches *Launches `json:"more_launches"`
	// Detectable is set for too little evidence, unless no slowdown could have been seen. It is a share of the time.
	Detectable *float64 `json:"detectable_slowdown,omitempty"`
	Turns      int      `json:"turns,omitempty"` // pairs of launches, where the sides took turns
	Sides      Sides    `json:"sides,omitzero"`
	// Hosts is set where the change reaches the threshold, both sides have probes, and they did not take turns.
	Hosts *series.HostShift `json:"hosts,omitempty"`
	// Requested is the statistic that was asked for, where the mean has come out worse and taken its place.
	Requested *Figure  `json:"requested,omitempty"`
	Notes     []string `json:"notes,omitempty"`
}

// Side is one side of a row.
type Side struct {
	Launches int             `json:"launches"` // those with a figure that can be used
	Value    *float64        `json:"value"`    // their trimmed geometric mean, or nil if there are none
	Samples  []series.Sample `json:"-"`        // oldest first
}

// Interval bounds a change.
type Interval struct {
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// Launches is a number of launches for each side.
type Launches struct {
	Base int `json:"base"`
	New  int `json:"new"`
}

// Finding is a run of adjacent sizes of one curve that share a verdict other than NoChange.
type Finding struct {
	Outcome  Outcome `json:"verdict"`
	Baseline string  `json:"baseline"`
	series.Curve
	MinBytes     int64             `json:"min_bytes"`
	MaxBytes     int64             `json:"max_bytes"`
	Rows         int               `json:"rows"`
	Changes      *Interval         `json:"changes"`                       // the lowest and the highest Change of its rows
	MoreLaunches *Launches         `json:"more_launches"`                 // the most that one of its rows asks for
	Detectable   *float64          `json:"detectable_slowdown,omitempty"` // the largest of its rows', if all have one
	Counters     []results.Counter `json:"counters,omitempty"`            // of a regression or a worse mean: those that moved, summed over its new launches
	Sides        Sides             `json:"sides,omitzero"`
	Text         string            `json:"text"` // all of this in a line, but for the verdict

	Largest *Row  `json:"-"` // the row that changed most
	Sweep   []Row `json:"-"` // all sizes of the curve
}

// LimitCheck is one bound of one limit on one row.
type LimitCheck struct {
	Limit int `json:"limit"` // its place in the file, from 1
	series.Key
	Statistic series.Statistic `json:"statistic"`
	Bound     Bound            `json:"bound"`
	Allowed   float64          `json:"allowed"`
	Value     float64          `json:"value"` // the median over the new launches
	Unit      string           `json:"unit"`
	Launches  int              `json:"launches"`
	Breaking  int              `json:"launches_breaking"`
	Broken    bool             `json:"broken"`
	Text      string           `json:"text"` // all of this in a line

	Samples []series.Sample `json:"-"`
}

// Difference is a fact of the environment that is not the same on both sides.
type Difference struct {
	Baseline string `json:"baseline"`
	Name     string `json:"name"`
	Base     Values `json:"base"`
	New      Values `json:"new"`
	Sides    Sides  `json:"sides,omitzero"`
}

// Values sums up what a fact was in the launches of one side.
type Values struct {
	Commonest []Value `json:"commonest"`
	Others    int     `json:"others"` // how many more values there are
}

// Value is one value of a fact. It is empty for launches that lack the fact.
type Value struct {
	Value    string `json:"value"`
	Launches int    `json:"launches"`
}

// ExitCode is that of the compare command.
func (r *Result) ExitCode() int {
	switch {
	case r.Outcome.Verdict() == results.CannotTell:
		return 4
	case r.Across != "": // that one variant costs more than another is no fault
		return 0
	case r.Outcome == Failed:
		return 1
	case r.Outcome.Verdict() == results.Rejected:
		return 3
	}
	return 0
}
