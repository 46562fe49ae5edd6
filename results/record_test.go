package results_test

import (
	"bytes"
	"encoding/json"
	"os"
	"reflect"
	"testing"

	"github.com/ginbench/ginbench/internal/ingest"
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

// The fixture is what format version 1 wrote. It must never be edited.
func TestVersion1OpensWhole(t *testing.T) {
	const fixture = "testdata/version1.json"
	records, err := ingest.ReadFile(fixture)
	text, _ := os.ReadFile(fixture)
	if err != nil || len(records) != 4 {
		t.Fatalf("%d records, %v", len(records), err)
	}
	originals := json.NewDecoder(bytes.NewReader(text))
	for i := range records {
		var stored, now any
		again, _ := json.Marshal(&records[i])
		if originals.Decode(&stored) != nil || json.Unmarshal(again, &now) != nil || !contains(now, stored) {
			t.Errorf("record %d has lost something: %s", i, again)
		}
	}
}
