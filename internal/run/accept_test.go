package run

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/results/acceptance"
	"github.com/ginbench/ginbench/results"
)

func TestOnlyThePageOfAFinishedRunIsFinal(t *testing.T) {
	a := &Accept{Page: filepath.Join(t.TempDir(), "page.html"), Began: time.Now().Add(-time.Second)}
	for _, finished := range []time.Time{{}, time.Now()} {
		record := &results.Record{Finished: finished}
		record.Acceptance = acceptance.Judge(record, acceptance.Terms{})
		if err := a.writePage(record); err != nil {
			t.Fatal(err)
		}
		if final := a.hasFinalPage(); final == finished.IsZero() {
			t.Errorf("the page of a run that finished at %v is final: %v", finished, final)
		}
	}
}
