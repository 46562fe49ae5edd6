package counters

import (
	"strings"
	"testing"
)

func TestEveryMeaningHasAPlaceForItsPlural(t *testing.T) {
	for name, meaning := range meanings {
		if strings.Count(meaning, "%") != 1 {
			t.Errorf("%s: %q", name, meaning)
		}
	}
}
