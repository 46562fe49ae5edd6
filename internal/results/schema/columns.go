package schema

import (
	"time"

	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

// LabelPrefix starts the name of the column of each of a launch's labels.
const LabelPrefix = "label_"

// OnlyWritten are the last columns, which a file has where they are used, and which are not read back.
var OnlyWritten = []string{"nics", "incidents", "verdict"}

// Column is a column of CSV, bound to the variable that it writes and reads.
type Column struct {
	Name string
	// A file has an Optional column only if some line has a value for it.
	Optional bool
	OfLaunch bool
	codec    codec
	zero     string // what the codec writes for a variable that is not set
}

// Write gives the variable's cell.
func (c Column) Write() string {
	out := c.codec.write()
	return text.If(!c.Optional || out != c.zero, out)
}

// Read sets the variable.
func (c Column) Read(cell Cell) error { return c.codec.read(cell) }

// Launch is what each line of CSV repeats of its record.
type Launch struct {
	Number                   string // within the file, which is all that tells undated launches apart
	FormatVersion            int
	Status                   results.Status
	Error                    string
	Failure                  results.FailureKind
	Started                  time.Time
	Launcher, Version, Hosts string
	Ranks                    int
}

// Columns binds the columns to a row and a launch that are still zero, and gives them in the order of a file. To read
// a row, zero it and read each of its columns in this order, with an empty cell for any that the file lacks.
func Columns(r *results.Row, l *Launch) []Column {
	var always, optional []Column
	for place, f := range fields {
		switch {
		case f.csv == nil:
		case place < placeOf(Group):
			always = append(always, Column{Name: string(f.name), codec: f.csv(r)})
		default:
			optional = append(optional, Column{Name: string(f.name), Optional: true, codec: f.csv(r), zero: f.csv(r).write()})
		}
	}
	ofLaunch := func(name string, c codec) Column { return Column{Name: name, OfLaunch: true, codec: c} }
	always = append(always,
		ofLaunch("launch", word(&l.Number)),
		ofLaunch("format_version", integer(&l.FormatVersion)),
		ofLaunch("status", word(&l.Status)),
		ofLaunch("error", word(&l.Error)),
		ofLaunch("started", instant(&l.Started)),
		ofLaunch("launcher", word(&l.Launcher)),
		ofLaunch("version", word(&l.Version)),
		ofLaunch("ranks", integer(&l.Ranks)),
		ofLaunch("hosts", word(&l.Hosts)))
	optional = append(optional, Column{Name: "failure", Optional: true, OfLaunch: true, codec: word(&l.Failure)})
	return append(always, optional...)
}
