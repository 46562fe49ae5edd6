package series

import (
	"unique"

	"github.com/ginbench/ginbench/results"
)

// Settings are what compare must know of a row besides its variant.
type Settings struct {
	Credit string // The variant does not tell a row that checks credits from one that has none.
	// SignalInert and CreditInert say that the option does not change what the engine executes.
	SignalInert, CreditInert bool
	Checked                  bool // the data that arrived
}

func settingsOf(row *results.Row) unique.Handle[Settings] {
	inert := func(option string) bool {
		took, known := row.TookEffect[option]
		return known && !took
	}
	return unique.Make(Settings{row.Variant.Credit, inert("signal"), inert("credit"), row.Wrong != nil})
}

// Settings gives those of the point's row.
func (p *Point) Settings() Settings { return p.settings.Value() }
