package report

import (
	"context"
	"encoding/json"
	"html"
	"image/color"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/results"
)

// browse opens a page from a file in a narrow headless window, and returns what Chromium prints.
func browse(t *testing.T, page string, flags ...string) string {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	needs.Component(t, "chromium", err)
	dir := t.TempDir()
	file := filepath.Join(dir, "page.html")
	if err := os.WriteFile(file, []byte(page), 0o666); err != nil {
		t.Fatal(err)
	}
	flags = append(flags, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=500,9000",
		"--user-data-dir="+filepath.Join(dir, "profile"))
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, chromium, append(flags, "file://"+file)...)
	var complaints strings.Builder
	command.Stderr, command.WaitDelay = &complaints, 10*time.Second
	out, err := command.Output()
	if err != nil {
		t.Fatalf("chromium: %v\n%s", err, complaints.String())
	}
	return string(out)
}

func TestChromiumPaintsThePlotsAndRunsNoScript(t *testing.T) {
	needs.Time(t)
	t.Parallel()
	shot := filepath.Join(t.TempDir(), "page.png")
	dom := browse(t, render(t, nightly())+`<script>document.title = "script " + "ran"</script>`, "--screenshot="+shot, "--dump-dom")
	if !strings.Contains(dom, "<title>Nightly benchmarks</title>") {
		t.Errorf("the policy let a script run: %.500s", dom)
	}
	file, err := os.Open(shot)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	picture, err := png.Decode(file)
	if err != nil {
		t.Fatal(err)
	}
	band, painted := pale(blue, tails[0].strength), 0
	for y := range picture.Bounds().Dy() {
		for x := range picture.Bounds().Dx() {
			if color.NRGBAModel.Convert(picture.At(x, y)) == band {
				painted++
			}
		}
	}
	if painted < 3000 {
		t.Errorf("only %d pixels have the colour of the p99.9 band", painted)
	}
}

const probe = `<script>
const all = selector => [...document.querySelectorAll(selector)];
const drawn = svg => svg.getBoundingClientRect().width > 250 && svg.getBBox().height > 100 && svg.querySelector("text");
const found = {
	tags: [...new Set(all("*").filter(e => e != document.currentScript).map(e => e.localName))],
	handlers: all("*").flatMap(e => e.getAttributeNames()).filter(name => name.startsWith("on")),
	plots: Object.fromEntries(all("section").map(s => [s.id, [...s.querySelectorAll("svg")].filter(drawn).length])),
	texts: Object.fromEntries(all("h1, section").map(e => [e.id || e.localName, e.innerText])),
	overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
};
document.body.replaceChildren(Object.assign(document.createElement("output"), {textContent: JSON.stringify(found)}));
</script>`

// The policy is taken out, so that the probe can run and so that escaping alone has to hold.
func TestUsersTextStaysTextInChromium(t *testing.T) {
	needs.Time(t)
	t.Parallel()
	hostile := `</script></title></style></svg>"'><img src=x onerror=alert(1)>]]><!--&amp;{{.}}` + strings.Repeat("w", 90)
	c := Content{Title: hostile, Notes: []string{hostile}}
	for night := range 41 {
		record := recordOf(night)
		record.Command = []string{hostile}
		us := 1 + 0.001*float64(night%5)
		if night >= 20 {
			us, record.Labels[hostile], record.Ranks[0].Host = 2*us, hostile, hostile
		}
		for _, algorithm := range []string{"ring", hostile} {
			for _, row := range []results.Row{timedRow(hostile, 8, us), timedRow(hostile, 64, us), timedRow("one size", 0, us)} {
				row.Algorithm = algorithm
				record.Results = append(record.Results, row)
			}
		}
		if night == 40 {
			record.Status, record.Error = results.Failed, hostile
		}
		c.Launches = append(c.Launches, series.Digest(record, "<img src=x>.json"))
	}
	c = c.comparing(hostile, c.Launches[:20], c.Launches[20:])
	page := regexp.MustCompile(`<meta http-equiv[^>]*>`).ReplaceAllString(render(t, c), "")
	_, answer, _ := strings.Cut(browse(t, page+probe, "--dump-dom"), "<output>")
	answer, _, _ = strings.Cut(answer, "</output>")
	var found struct {
		Tags, Handlers []string
		Plots          map[string]int
		Texts          map[string]string
		Overflow       int
	}
	if err := json.Unmarshal([]byte(html.UnescapeString(answer)), &found); err != nil {
		t.Fatalf("the probe's answer: %v", err)
	}
	ours := strings.Fields("html head meta title style body header h1 h2 h3 p nav a main section b div span details summary " +
		"table tbody tr th td figure figcaption ul li i code svg g path text")
	if foreign := slices.DeleteFunc(found.Tags, func(tag string) bool { return slices.Contains(ours, tag) }); len(foreign)+len(found.Handlers) > 0 {
		t.Errorf("text became the elements %v and the handlers %v", foreign, found.Handlers)
	}
	for _, id := range strings.Fields("h1 comparison left-out changes notes sizes variants distributions") {
		if !strings.Contains(found.Texts[id], hostile) {
			t.Errorf("%s does not show the text as it came: %q", id, found.Texts[id])
		}
	}
	for id, want := range map[string]int{"sizes": 2, "variants": 2, "distributions": 8, "comparison": 6, "changes": 4} {
		if found.Plots[id] != want {
			t.Errorf("%s has %d plots drawn, not %d", id, found.Plots[id], want)
		}
	}
	if found.Overflow > 0 {
		t.Errorf("the page is %d pixels wider than its window", found.Overflow)
	}
}
