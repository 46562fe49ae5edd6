package results_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/results/ingest"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/results"
)

// contains allows for fields that a later version adds.
func contains(now, stored any) bool {
	switch stored := stored.(type) {
	case map[string]any:
		fields, _ := now.(map[string]any)
		for name, value := range stored {
			if field, kept := fields[name]; !kept || !contains(field, value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := now.([]any)
		for i := range stored {
			if len(items) != len(stored) || !contains(items[i], stored[i]) {
				return false
			}
		}
		return true
	}
	return reflect.DeepEqual(now, stored)
}

// The files in testdata are what format version 1 wrote. They must never be edited.
func TestVersion1OpensWhole(t *testing.T) { opensWhole(t, "testdata/version1.json", 4) }

// Release 68f66a7 wrote these records, one for each command, and gave their rows the keys in keys.txt.
func TestReleasedRecordsOpenWholeAndKeepTheirKeys(t *testing.T) {
	files, _ := filepath.Glob("testdata/released/*.json")
	wanted, err := os.ReadFile("testdata/released/keys.txt")
	if err != nil || len(files) != 20 {
		t.Fatalf("%d records, %v", len(files), err)
	}
	var keys []string
	for _, file := range files {
		record := &opensWhole(t, file, 1)[0]
		for _, point := range series.Digest(record, file).Points {
			k := point.Key()
			keys = append(keys, fmt.Sprintf("%s test=%q,op=%q,type=%q,transport=%q,ranks=\"%d\",variant=%q,metric=%q,bytes=\"%d\"\n",
				filepath.Base(file), k.Test, k.Op, k.Type, k.Transport, k.Ranks, k.Variant, k.Metric, k.Bytes))
		}
	}
	slices.Sort(keys)
	if strings.Join(keys, "") != string(wanted) {
		t.Errorf("the keys are now:\n%s", strings.Join(keys, ""))
	}
}

func opensWhole(t *testing.T, fixture string, count int) []results.Record {
	records, err := ingest.ReadFile(fixture)
	text, _ := os.ReadFile(fixture)
	if err != nil || len(records) != count {
		t.Fatalf("%s: %d records, %v", fixture, len(records), err)
	}
	originals := json.NewDecoder(bytes.NewReader(text))
	for i := range records {
		var stored, now any
		again, _ := json.Marshal(&records[i])
		if originals.Decode(&stored) != nil || json.Unmarshal(again, &now) != nil || !contains(now, stored) {
			t.Errorf("%s: record %d has lost something: %s", fixture, i, again)
		}
	}
	return records
}
