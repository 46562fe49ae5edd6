package history

import (
	"time"

	"github.com/ginbench/ginbench/internal/results/schema"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/results"
)

// Result is what Analyze found. Its JSON names are a promise: see docs/formats.md.
type Result struct {
	FormatVersion int              `json:"format_version"`
	Threshold     float64          `json:"threshold"`
	Statistic     series.Statistic `json:"statistic"`
	Launches      int              `json:"launches"` // without those left out
	// LaunchesNeeded is the fewest with which a row can show anything. It grows with the number of rows.
	LaunchesNeeded int          `json:"launches_needed"`
	First          time.Time    `json:"first,omitzero"`
	Last           time.Time    `json:"last,omitzero"`
	Shifts         []Shift      `json:"shifts"` // oldest first
	Drifts         []Drift      `json:"drifts"`
	SlowPeriods    []SlowPeriod `json:"slow_periods"`
	BurnIns        []BurnIn     `json:"burn_ins"`
	LeftOut        []LeftOut    `json:"left_out"`
	Rows           []Row        `json:"rows"` // in the order of their keys
}

// Curve is series.Curve with the names that JSON has.
type Curve struct {
	Test      string         `json:"test"`
	Op        string         `json:"op"`
	Transport string         `json:"transport"`
	Type      string         `json:"type"`
	Ranks     int            `json:"ranks"`
	Metric    results.Metric `json:"metric"`
	Variant   schema.Variant `json:"variant"`

	TokenBytes int64 `json:"token_bytes,omitempty"`
}

func (c Curve) String() string { return series.Curve(c).String() }

// Launch names a launch.
type Launch struct {
	ID   string    `json:"id"`
	File string    `json:"file"`
	Time time.Time `json:"time"`
}

func launchOf(l *series.Launch) Launch { return Launch{l.ID, l.File, l.Time} }

// LeftOut is a launch that is no evidence.
type LeftOut struct {
	Launch
	Status results.Status `json:"status"`
	Reason string         `json:"reason"`
}

// Row is the history of one key.
type Row struct {
	Curve
	Bytes     int64            `json:"bytes"`
	Unit      string           `json:"unit"`
	Statistic series.Statistic `json:"statistic"` // the mean, where most launches lack the one asked for
	Launches  int              `json:"launches"`
	// Missing counts the launches that have the row, but no positive figure for the statistic.
	Missing int  `json:"launches_without_figure"`
	TooFew  bool `json:"too_few_launches"`

	Samples []Sample `json:"-"`
	Levels  []Level  `json:"-"` // the fitted trend, for drawing
}

// Key names the row.
func (r *Row) Key() series.Key { return series.Key{Curve: series.Curve(r.Curve), Bytes: r.Bytes} }

// Sample is a row's figure in one launch.
type Sample struct {
	Launch *series.Launch
	Value  float64
	Probes series.Probes
}

// Level is a segment of Row.Samples that runs straight, on logarithms, from one value to another.
type Level struct {
	First, Last int
	From, To    float64
}

// Direction says whether a change is welcome.
type Direction string

// The directions.
const (
	Better Direction = "better"
	Worse  Direction = "worse"
)

// Size is how one row moved.
type Size struct {
	Bytes     int64            `json:"bytes"`
	Unit      string           `json:"unit"`
	Statistic series.Statistic `json:"statistic"`
	Before    float64          `json:"before"`
	After     float64          `json:"after"`
	Change    float64          `json:"change"` // After/Before - 1
}

// Finding is what shifts and drifts have in common: adjacent sizes of a curve that moved together.
type Finding struct {
	Curve
	Direction Direction `json:"direction"`
	Change    float64   `json:"change"` // that of Typical
	Sizes     []Size    `json:"sizes"`
	// Hosts is how the probes moved with the typical size, if the launches have them.
	Hosts *series.HostShift `json:"hosts,omitempty"`
}

// Shift is an abrupt and lasting change.
type Shift struct {
	Finding
	LastBefore     Launch       `json:"last_before"`
	FirstAfter     Launch       `json:"first_after"`
	LaunchesBefore int          `json:"launches_before"` // back to the previous shift
	LaunchesAfter  int          `json:"launches_after"`  // up to the next
	Changed        []FactChange `json:"changed"`
}

// FactChange is a fact that differs across a shift. A value is empty where the launches lack the fact.
type FactChange struct {
	Name   string `json:"name"`
	Before string `json:"before"`
	After  string `json:"after"`
	// Offset is how many launches after Shift.FirstAfter it changed, from -2 to 2.
	Offset int `json:"offset_launches"`
	// Routine is set for a revision that changes all the time, and so only names the launch.
	Routine bool `json:"routine"`
}

// Drift is a gradual change.
type Drift struct {
	Finding
	First     Launch   `json:"first"`
	Last      Launch   `json:"last"`
	Launches  int      `json:"launches"`
	PerLaunch float64  `json:"change_per_launch"`
	PerDay    *float64 `json:"change_per_day"` // nil if it took less than a day
}

// SlowPeriod is a few slow launches in a row. More of them, with enough launches on either side, are two shifts.
type SlowPeriod struct {
	Finding
	First    Launch `json:"first"`
	Last     Launch `json:"last"`
	Launches int    `json:"launches"`
	// LaunchesAfter is 0 if the period may not be over.
	LaunchesAfter int          `json:"launches_after"`
	Changed       []FactChange `json:"changed"` // at its start
}
