package counters

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestEveryMeaningHasAPlaceForItsPlural(t *testing.T) {
	for _, name := range slices.AppendSeq(OfEthernet(), maps.Keys(meanings)) {
		if strings.Count(meaning(name), "%") != 1 {
			t.Errorf("%s: %q", name, meaning(name))
		}
	}
}
