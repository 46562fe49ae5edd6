package format

import (
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/ginbench/ginbench/internal/results/page"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/verdict"
	"github.com/ginbench/ginbench/results"
)

// MemoryDomains writes what each kind of memory can do.
func MemoryDomains(w io.Writer, domains []results.MemoryDomain) error {
	var out strings.Builder
	for _, d := range domains {
		facts := strings.Join(d.Supported, ", ")
		if len(d.Supported) == 0 {
			facts = "none: " + d.Unsupported["allocate"]
		} else if d.Device != "" {
			facts += "; device " + text.Printable(d.Device)
		}
		if d.NUMANode != nil {
			facts += fmt.Sprintf(" on NUMA node %d", *d.NUMANode)
		}
		if d.NUMADistance != nil {
			facts += fmt.Sprintf(", distance %d", *d.NUMADistance)
		}
		fmt.Fprintf(&out, "# %s memory on %s: %s\n", d.Kind, d.Transport, facts)
	}
	return write(w, out.String())
}

func observation(c results.Check) string {
	if c.Overtaken == nil {
		return ""
	}
	return fmt.Sprintf("%d of %d weak signals overtook earlier puts, which is allowed", *c.Overtaken, c.Chances)
}

// CheckLine writes the outcome of a check, with its reason below.
func CheckLine(w io.Writer, c results.Check) error {
	outcome := string(c.Outcome)
	if c.Outcome == results.Fail {
		outcome = "FAIL"
		if series.AboutGIN(c) {
			outcome = "no  "
		}
	}
	out := fmt.Sprintf("%s  %-24s  %s\n", outcome, c.Name, c.Claim)
	for _, detail := range []string{c.Reason, observation(c)} {
		if detail != "" {
			out += fmt.Sprintf("%32s%s\n", "", text.Printable(detail))
		}
	}
	return write(w, out)
}

// JUnit writes a record's checks. A run that has none, broke off, or cannot tell has a case of its own,
// so that the suite does not look like a pass.
func JUnit(w io.Writer, record *results.Record) error {
	var cases []page.Case
	for _, c := range record.Checks {
		group, name := path.Split(c.Name)
		cases = append(cases, page.Case{Class: strings.ReplaceAll(path.Join(c.Transport, group), "/", "."), Name: text.Words(name, c.Host, c.Device) + ": " + c.Claim,
			Verdict: verdict.OfCheckInLaunch(c), Reason: c.Reason, Output: observation(c), Seconds: c.Seconds})
	}
	v, reason := verdict.OfLaunch(series.Digest(record, ""))
	_, failed := verdict.CheckSummary(record.Checks)
	if len(cases) == 0 || record.Status != results.OK || v == results.CannotTell || v == results.Rejected && failed == 0 {
		cases = append(cases, page.Case{Class: "ginbench", Name: "the run", Verdict: v, Reason: reason})
	}
	if isDoctorRecord(record) {
		return page.WriteJUnit(w, "ginbench doctor", "", cases)
	}
	return page.WriteJUnit(w, "ginbench check", "", cases)
}
