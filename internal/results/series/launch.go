package series

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"
	"unique"

	"github.com/ginbench/ginbench/internal/results/lease"
	"github.com/ginbench/ginbench/internal/results/variables"
	"github.com/ginbench/ginbench/results"
)

// Launch is one record. It is the unit of evidence: however many iterations it ran, it is one sample.
type Launch struct {
	ID     string // equal for two copies of one launch
	File   string
	Time   time.Time // when it started, or failing that its file's time
	Status results.Status
	Error  string
	Labels map[string]string
	// Facts is what could explain a change, by name: versions, hosts, affinity, drivers, labels and so on.
	Facts  map[string]string
	Points []Point // one for each key
	// Flagged says why the launch is no baseline even if its status is ok, or is empty.
	Flagged string
	// Empty marks a launch that ended well, but neither measured nor checked anything. It is flagged too.
	Empty bool
	// Interrupted marks a burn-in that a signal ended. Its Status is OK, since its finished cycles count.
	Interrupted bool
	// Unfinished marks a checkpoint, and State says whether its launch still runs.
	Unfinished bool
	State      lease.State
	Lease      *results.Lease
	Entries    int // rows and checks
	// These are the record's, for the report.
	Command, Warnings []string
	Source            *results.Source
	Checks            []results.Check
	Acceptance        *results.Acceptance
	// Links and Suspects are those of ginbench pairs, whose Points are the medians of its classes.
	Links    []Link
	Suspects []results.Suspect
}

// Usable reports whether the launch is evidence of what is usual.
func (l *Launch) Usable() bool { return l.Status == results.OK && l.Flagged == "" }

// InTheFuture allows a day, for a log that gives its local time without the zone.
func (l *Launch) InTheFuture() bool { return time.Until(l.Time) > 24*time.Hour }

// Benchmark is the curve of the launch's first row, or the zero Curve if it has none.
func (l *Launch) Benchmark() Curve {
	if len(l.Points) == 0 {
		return Curve{}
	}
	return l.Points[0].Key().Curve
}

// ID is a record's identity. A launch of ginbench is known by its start and its rough figures, so that its
// JSON and its CSV count once. Another tool's table is known by its contents, wherever the file has been copied.
func ID(record *results.Record) string {
	var identity []byte
	if isOwn(record) {
		identity = fmt.Appendf(nil, "%d %d %s %d", record.Started.UnixNano(), len(record.Ranks), record.Status, len(record.Results))
		for i := range record.Results {
			for _, figure := range []*float64{record.Results[i].TimeUS.Mean, record.Results[i].TimeUS.Median} {
				if figure != nil { // to fewer digits than a spreadsheet keeps
					identity = binary.BigEndian.AppendUint32(identity, math.Float32bits(float32(*figure))>>10)
				}
			}
		}
	} else {
		bare := *variables.WithoutSecrets(record) // as an import is stored
		if bare.Source != nil {
			bare.Source, bare.Labels, bare.Warnings, bare.Error = &results.Source{Tool: record.Source.Tool}, nil, nil, "" // which may name the file
			bare.Failure = nil                                                                                            // which the stored imports of older releases lack
		}
		identity, _ = json.Marshal(bare) // a record that has been read holds no NaN
	}
	sum := sha256.Sum256(identity)
	return hex.EncodeToString(sum[:12])
}

// isOwn reports whether a record is of a launch of ginbench, with the exact time of its start.
func isOwn(record *results.Record) bool {
	return (record.Source == nil || record.Source.Tool == "ginbench") && record.Started.Nanosecond() != 0
}

// IsCheckpoint reports whether ginbench saved a record while its launch went on.
func IsCheckpoint(record *results.Record) bool {
	return isOwn(record) && record.Failure.Is(results.FailureUnfinished)
}

// TimeOf is when a record's launch started, as far as that is known.
func TimeOf(record *results.Record) time.Time {
	if record.Started.IsZero() && record.Source != nil {
		return record.Source.Modified
	}
	return record.Started
}

// Digest keeps nothing of the record but its labels and histograms, and none of its secrets.
func Digest(record *results.Record, file string) *Launch {
	id := ID(record)
	record = variables.WithoutSecrets(record)
	l := &Launch{ID: id, File: file, Time: TimeOf(record), Status: record.Status, Error: record.Error, Labels: record.Labels,
		Facts: factsOf(record), Suspects: record.Suspects, Points: make([]Point, 0, min(len(record.Results), 32))}
	l.Unfinished = IsCheckpoint(record)
	l.State, l.Entries = lease.StateOf(record, file), len(record.Results)+len(record.Checks)
	l.Lease, l.Error = record.Lease, l.State.Explain(record)
	if endedBurnIn(record) {
		l.Interrupted, l.Status, l.Error = true, results.OK, ""
	}
	l.Command, l.Warnings, l.Source, l.Checks = record.Command, record.Warnings, record.Source, record.Checks
	l.Acceptance = record.Acceptance
	places, repeats := map[unique.Handle[Key]]int{}, map[int][]Point{}
	add := func(point Point) {
		if place, seen := places[point.key]; seen {
			repeats[place] = append(repeats[place], point)
		} else {
			places[point.key] = len(l.Points)
			l.Points = append(l.Points, point)
		}
	}
	for i := range record.Results {
		row := &record.Results[i]
		if row.Wrong != nil && *row.Wrong > 0 && l.Status == results.OK {
			l.Status, l.Error = results.Failed, fmt.Sprintf("%d wrong values in %s at %d bytes", *row.Wrong, row.Test, row.Bytes)
		}
		if row.BusBytesPerS != nil && len(record.Ranks) == 1 {
			l.Flagged = "a collective of one rank measures no communication"
		}
		if row.Group != nil && len(row.RankMeanUS) == 1 { // a group of one, which older releases timed
			continue
		}
		if row.Kind() != results.KindPair {
			point := pointOf(KeyOf(record, row), row)
			point.Tick, point.Probes, point.Periods = tickOf(record, row), probesOf(record, row), periodOf(record, row)
			add(point)
			continue
		}
		link := LinkOf(record, row)
		l.Links = append(l.Links, link)
		if row.Error == "" {
			latency, bandwidth := link.points(KeyOf(record, row), row)
			add(latency)
			add(bandwidth)
		}
	}
	l.Empty = record.Status == results.OK && len(record.Results)+len(record.Checks)+len(record.Memory) == 0
	if l.Empty {
		l.Flagged = "it has no rows"
	}
	for place, others := range repeats {
		l.Points[place] = medianPoint(slices.Insert(others, 0, l.Points[place]))
	}
	return l
}
