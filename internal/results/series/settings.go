package series

import (
	"unique"

	"github.com/ginbench/ginbench/results"
)

// Settings are those words of a curve's variant that compare --across must tell from the others.
type Settings struct {
	Signal, Credit, Engine string
	Algorithm              string // empty unless it was asked for
	// SignalInert and CreditInert say that the option does not change what the engine executes.
	SignalInert, CreditInert bool
}

func settingsOf(row *results.Row) unique.Handle[Settings] {
	inert := func(option string) bool {
		took, known := row.TookEffect[option]
		return known && !took
	}
	s := Settings{Signal: row.Variant.Signal, Credit: row.Variant.Credit, Engine: row.Engine,
		SignalInert: inert("signal"), CreditInert: inert("credit")}
	if !row.Options.AutoAlgorithm {
		s.Algorithm = row.Algorithm
	}
	return unique.Make(s)
}

// Settings gives those of the point's row.
func (p *Point) Settings() Settings { return p.settings.Value() }
