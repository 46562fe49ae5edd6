package history

import (
	"slices"
	"time"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/page"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/statistics"
	"github.com/ginbench/ginbench/internal/results/verdict"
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

// Judged counts the rows that have enough launches.
func (r *Result) Judged() int {
	return len(list.Where(r.Rows, func(row Row) bool { return !row.TooFew }))
}

// Findings lists the shifts, the drifts and the slow periods.
func (r *Result) Findings() (findings []*Finding) {
	for i := range r.Shifts {
		findings = append(findings, &r.Shifts[i].Finding)
	}
	for i := range r.Drifts {
		findings = append(findings, &r.Drifts[i].Finding)
	}
	for i := range r.SlowPeriods {
		findings = append(findings, &r.SlowPeriods[i].Finding)
	}
	return findings
}

// Verdict is that of the worst finding. It is no pass unless every row was judged.
func (r *Result) Verdict() results.Verdict {
	v := results.Accepted
	if r.Judged() < max(len(r.Rows), 1) || r.hostsMayHide() {
		v = results.CannotTell
	}
	for _, f := range r.Findings() {
		v = verdict.Worst(v, f.Verdict())
	}
	return v
}

func (r *Result) hostsMayHide() bool {
	return slices.ContainsFunc(r.Rows, func(row Row) bool { return row.HostsFaster })
}

// Inconclusive reports whether the launches cannot tell if a row is now worse. With only burn-ins, it is about those.
func (r *Result) Inconclusive() bool {
	if r.Judged() == 0 {
		return !slices.ContainsFunc(r.BurnIns, func(b BurnIn) bool { return !b.TooFew || len(b.Stalls) > 0 })
	}
	excused := slices.ContainsFunc(r.Findings(), func(f *Finding) bool { return f.Direction == Worse && !f.Over })
	return r.Verdict() == results.CannotTell && (r.Judged() < len(r.Rows) || r.hostsMayHide() || excused)
}

// LatestBurnIns gives the few that a document has room for, and counts the others.
func (r *Result) LatestBurnIns() (latest []BurnIn, earlier int) {
	earlier = max(0, len(r.BurnIns)-maxBurnIns)
	return r.BurnIns[earlier:], earlier
}

// curve gives an unknown number of ranks as 0 in JSON, where series.Curve leaves it out.
type curve struct {
	series.Curve
	RankCount int `json:"ranks"`
}

func curveOf(c series.Curve) curve { return curve{c, c.Ranks} }

// Launch names a launch.
type Launch struct {
	ID   string    `json:"id"`
	File string    `json:"file"`
	Time time.Time `json:"time"`

	Whole *series.Launch `json:"-"`
}

func launchOf(l *series.Launch) Launch { return Launch{l.ID, l.File, l.Time, l} }

// LeftOut is a launch that is no evidence.
type LeftOut struct {
	Launch
	Status results.Status `json:"status"`
	Reason string         `json:"reason"`
}

// Row is the history of one key.
type Row struct {
	curve
	Bytes     int64            `json:"bytes"`
	Unit      string           `json:"unit"`
	Statistic series.Statistic `json:"statistic"` // the mean, where most launches lack the one asked for
	Launches  int              `json:"launches"`
	// Missing counts the launches that have the row, but no positive figure for the statistic.
	Missing int  `json:"launches_without_figure"`
	TooFew  bool `json:"too_few_launches"`
	// HostsFaster says that the hosts have gained more than the row, which may hide a regression.
	HostsFaster bool `json:"hosts_faster,omitempty"`

	Samples []series.Sample     `json:"-"`
	Levels  []statistics.Change `json:"-"` // the fitted trend, in logarithms
}

// Key names the row.
func (r *Row) Key() series.Key { return series.Key{Curve: r.Curve, Bytes: r.Bytes} }

// Values has the figure of each sample.
func (r *Row) Values() []float64 { return series.Values(r.Samples, r.Statistic) }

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

// Finding is what shifts, drifts and slow periods have in common: adjacent sizes of a curve that moved together.
type Finding struct {
	curve
	Direction Direction `json:"direction"`
	Change    float64   `json:"change"` // that of Typical
	Sizes     []Size    `json:"sizes"`
	// Hosts is how the probes moved with the typical size, if the launches have them.
	Hosts *series.HostShift `json:"hosts,omitempty"`
	// Counters moved in the typical size's launches next after a change for the worse.
	Counters []results.Counter `json:"counters,omitempty"`

	Kind         Kind                           `json:"-"`
	Began        time.Time                      `json:"-"`
	Over         bool                           `json:"-"` // it was for the worse, and the rows have gone back since
	Typical      Size                           `json:"-"` // the size with the median change
	Row          *Row                           `json:"-"` // of that size
	ownDetails   func(series.Names) []page.Item // those of its kind
	countersText string
}

// SizeOf says how a row moved, if it is one of the finding's.
func (f *Finding) SizeOf(row *Row) (Size, bool) {
	if at := slices.IndexFunc(f.Sizes, func(s Size) bool { return s.Bytes == row.Bytes && s.Statistic == row.Statistic }); at >= 0 && f.Curve == row.Curve {
		return f.Sizes[at], true
	}
	return Size{}, false
}

// Verdict rejects a change for the worse that still holds, unless the hosts account for it.
func (f *Finding) Verdict() results.Verdict {
	if f.Over || f.Hosts.Explained() {
		return results.CannotTell
	}
	return verdict.AcceptedIf(f.Direction == Better)
}

// Kind is the list of the Result that holds a finding.
type Kind string

// The kinds.
const (
	KindShift Kind = "shift"
	KindDrift Kind = "drift"
	KindSlow  Kind = "slow"
)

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
