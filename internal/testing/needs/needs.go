// Package needs skips tests whose optional components are absent, unless they are required.
package needs

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// Component skips the test if absent is not nil. If GINBENCH_TEST_REQUIRE lists the component, as it
// does in CI, the test fails instead.
func Component(t testing.TB, name string, absent error) {
	t.Helper()
	if absent == nil {
		return
	}
	if slices.Contains(strings.Fields(os.Getenv("GINBENCH_TEST_REQUIRE")), name) {
		t.Fatalf("%s is required, but absent: %v", name, absent)
	}
	t.Skipf("needs %s: %v", name, absent)
}
