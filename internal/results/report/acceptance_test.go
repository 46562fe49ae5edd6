package report

import (
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/results/page"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/testing/acceptancetest"
	"github.com/ginbench/ginbench/results"
)

func acceptancePage(t *testing.T, record *results.Record) (body string) {
	t.Helper()
	var page strings.Builder
	if err := WriteAcceptance(&page, record); err != nil {
		t.Fatal(err)
	}
	if file := os.Getenv("GINBENCH_TEST_PAGE"); file != "" {
		file = fmt.Sprintf("%s.%s-%d.html", file, record.Acceptance.Verdict, len(record.Acceptance.Nodes))
		if err := os.WriteFile(file, []byte(page.String()), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	_, body, _ = strings.Cut(page.String(), "</head>")
	return body
}

func TestTheAcceptancePageKeepsUsersTextAsText(t *testing.T) {
	const hostile = `"></td><script>`
	record := &results.Record{Command: []string{"ginbench", "it's " + hostile}, Labels: map[string]string{hostile: hostile}, Warnings: []string{hostile},
		Ranks:    []results.Rank{{Host: hostile, Kernel: hostile}, {Host: "n2"}},
		Checks:   []results.Check{{Name: hostile, Outcome: results.Skip, Reason: hostile}},
		Suspects: []results.Suspect{{Hosts: []string{hostile}, NIC: hostile, Incidents: []results.Incident{{Kind: hostile}}}},
		Acceptance: &results.Acceptance{Verdict: results.CannotTell, Summary: hostile, DrainList: hostile, Drain: []results.Drain{{Node: hostile, Reasons: []string{hostile}}},
			Criteria: []results.Criterion{{Name: hostile, Verdict: results.NotJudged, Measured: hostile}}}}
	for range 65 { // with which the picture is dense
		record.Acceptance.Nodes = append(record.Acceptance.Nodes,
			results.Node{Host: hostile, Verdict: hostile, Uncovered: []string{hostile}, Rails: []results.Rail{{Port: hostile, Verdict: hostile}}})
	}
	for _, nodes := range []int{65, 2} {
		record.Acceptance.Nodes = record.Acceptance.Nodes[:nodes]
		body := acceptancePage(t, record)
		for _, unwanted := range []string{"<script", `class="accepted"`} {
			if strings.Contains(body, unwanted) {
				t.Errorf("%s is in:\n%s", unwanted, body)
			}
		}
		expectInOrder(t, body, `ginbench &#39;it&#39;\&#39;&#39;s`)
	}
}

func TestThePageHasWhatIsWrongFirst(t *testing.T) {
	for _, hosts := range []int{2, 16, 1024} {
		body := acceptancePage(t, acceptancetest.Record(hosts, results.Rejected))
		expectInOrder(t, body, `id="verdict" class="rejected"`, "Nodes to drain", "dgx0002", "is slow", "<code>dgx0002</code>", "not met",
			"slow at 96.0 Gb/s, 3 times from 2027-01-01 12:00:20 to 12:01:00 UTC",
			"Measured against expected", "at 16M<", ">96.0<", ">12.00<", ">49.00<", ">24%<", ">NIC<", "at 1G<", ">NVLink<",
			"✓ dgx0001", "✕ dgx0002", `<td class="rejected">✕`, "<details><summary>Not judged", "Speed of alltoall")
		expectInOrder(t, body, fmt.Sprintf(" dgx%04d</th>", hosts))
		if len(body) > 600<<10 {
			t.Errorf("the page of %d hosts has %d bytes", hosts, len(body))
		}
	}
}

func TestAnAcceptedPageNamesNoFault(t *testing.T) {
	body := acceptancePage(t, acceptancetest.Record(16, results.Accepted))
	if found := regexp.MustCompile(`to drain|Not covered|class="(rejected|cannot_tell)"`).FindString(body); found != "" {
		t.Errorf("it has %s", found)
	}
}

func TestWhatWasNotCoveredIsNamedAndNotGreen(t *testing.T) {
	body := acceptancePage(t, acceptancetest.Record(16, results.CannotTell))
	expectInOrder(t, body, `id="verdict" class="cannot_tell"`, "Not covered", "dgx[0001-0016]", "mlx5_7", `<th class="cannot_tell">? dgx0001`, `<td class="cannot_tell">?`)
}

func TestEveryNodeToDrainIsOnThePage(t *testing.T) {
	record, reason := acceptancetest.Record(2, results.Rejected), strings.Repeat("very ", 100)+"slow"
	for i := range 300 {
		record.Acceptance.Drain = append(record.Acceptance.Drain, results.Drain{Node: fmt.Sprint("x", i), Reasons: []string{fmt.Sprint(reason, i)}})
	}
	record.Acceptance.Nodes = nil
	expectInOrder(t, acceptancePage(t, record), "x299", reason+"299")
}

func TestAPortKeepsItsColumn(t *testing.T) {
	node := func(ports ...string) (n results.Node) {
		for _, port := range ports {
			n.Rails = append(n.Rails, results.Rail{Port: port, Verdict: results.Accepted})
		}
		return n
	}
	sound := page.Cell{Verdict: results.Accepted}
	for name, c := range map[string]struct {
		first   results.Node
		columns []string
		cells   []page.Cell
	}{
		"one is missing": {node("b"), []string{"a", "b"}, []page.Cell{{}, sound}},
		"other names":    {node("c"), []string{"port 0", "port 1"}, []page.Cell{sound, {}}},
	} {
		grid := railsGrid([]results.Node{c.first, node("a", "b")})
		if !reflect.DeepEqual(grid.Columns, c.columns) {
			t.Errorf("%s: the columns are %v", name, grid.Columns)
		}
		if !reflect.DeepEqual(grid.Rows[0].Cells, c.cells) {
			t.Errorf("%s: the cells are %v", name, grid.Rows[0].Cells)
		}
	}
}

func TestAStoredAcceptanceLeadsTheReport(t *testing.T) {
	for _, v := range []results.Verdict{results.Accepted, results.Rejected, results.CannotTell} {
		record := recordOf(0)
		record.Checks = []results.Check{{Name: "node/ports", Outcome: results.Pass}, {Name: "gin/puts", Transport: "tcp", Outcome: results.Pass}}
		record.Acceptance = acceptancetest.Record(2, v).Acceptance
		c := Content{Launches: []*series.Launch{launchOf(record)}}
		expectVerdicts(t, c, judged{"acceptance", v}, judged{"checks", results.Accepted}, judged{"doctor", results.Accepted})
		expectInOrder(t, render(t, c), record.Acceptance.Summary, "Measured against expected", "NVLink", "Hosts against rails", "dgx0002")
	}
}
