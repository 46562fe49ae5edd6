// Package needs skips tests whose optional components are absent, unless they are required.
package needs

import (
	"errors"
	"fmt"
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
	// go test shows no skips unless it is verbose, so make test collects them in a file.
	if list, err := os.OpenFile(os.Getenv("GINBENCH_TEST_SKIPS"), os.O_WRONLY|os.O_APPEND, 0); err == nil {
		reason, _, _ := strings.Cut(absent.Error(), "\n")
		_, _ = fmt.Fprintf(list, "skipped what needs %s: %s\n", name, reason)
		_ = list.Close()
	}
	t.Skipf("needs %s: %v", name, absent)
}

// Root is Component for a test that makes namespaces, mounts or acts as another user.
func Root(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Component(t, "root", errors.New("not root"))
	}
}

// Guest is Component for a test that sends through RDMA devices, which must be those of .ci/guest and never a real fabric's.
func Guest(t testing.TB) {
	t.Helper()
	Time(t)
	_, absent := os.Stat("/sys/class/infiniband/rxe1")
	if host, _ := os.Hostname(); absent != nil || host != "guest" {
		absent = errors.New("run .ci/verbs; see docs/development.md")
	}
	Component(t, "verbs", absent)
}

// Time skips a test that is slow by nature, unless all tests are being run.
func Time(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("slow; make test-all runs it")
	}
}
