package compare

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/list"
	"github.com/ginbench/ginbench/internal/results/schema"
	"github.com/ginbench/ginbench/internal/results/series"
)

// Dimension is the one thing in which the rows that Across sets against each other differ.
type Dimension string

func (d Dimension) label() (key string, isLabel bool) { return strings.CutPrefix(string(d), "label:") }

// settings are the dimensions that belong to a row, where a label belongs to a launch.
var settings = []Dimension{"signal", "credit", "transport", "algorithm"}

// Set takes the name of a setting, or label:NAME. With Type and String, it makes a Dimension the value of a flag.
func (d *Dimension) Set(text string) error {
	if name, isLabel := Dimension(text).label(); isLabel && name != "" || slices.Contains(settings, Dimension(text)) {
		*d = Dimension(text)
		return nil
	}
	return errors.New("want signal, credit, transport, algorithm or label:NAME")
}

func (d Dimension) Type() string   { return "KEY" }
func (d Dimension) String() string { return string(d) }

// of gives a sample's value, or "" if it has none, and its key without that.
func (d Dimension) of(s series.Sample) (value string, rest series.Key) {
	rest = s.Key()
	take := func(name schema.Name) string {
		rest.Variant = rest.Variant.With(name, "")
		return s.Key().Variant.Term(name)
	}
	switch d {
	case "signal":
		value = take(schema.Signal)
	case "credit":
		take(schema.Credit)
		value = s.Settings.Credit
	case "algorithm":
		value = cmp.Or(take(schema.Algorithm), "auto")
	case "transport":
		take(schema.Engine) // each transport has its own by default
		value, rest.Transport = rest.Transport, ""
	default:
		label, _ := d.label()
		value = s.Launch.Labels[label]
	}
	return value, rest
}

// member is a row with one value of the dimension.
type member struct {
	value   string
	key     series.Key
	samples []series.Sample
}

// members groups rows by their keys without the dimension. order ranks the values, the baseline's first.
func (d Dimension) members(launches []*series.Launch) (groups map[series.Key][]*member, order map[string]int) {
	groups, order = map[series.Key][]*member{}, map[string]int{}
	switch d { // The cheaper option is the baseline.
	case "signal":
		order["weak"] = -1
	case "credit":
		order["skip"] = -1
	}
	for _, l := range launches {
		for i := range l.Points {
			r := series.Sample{Launch: l, Point: &l.Points[i]}
			value, rest := d.of(r)
			if value == "" || !r.Timed() {
				continue
			}
			if _, seen := order[value]; !seen {
				order[value] = len(order)
			}
			at := slices.IndexFunc(groups[rest], func(m *member) bool { return m.value == value && m.key == r.Key() })
			if at < 0 {
				at = len(groups[rest])
				groups[rest] = append(groups[rest], &member{value: value, key: r.Key()})
			}
			groups[rest][at].samples = append(groups[rest][at].samples, r)
		}
	}
	return groups, order
}

// Across sets rows that differ only in one dimension against each other. The baseline is the weak signal, skipped
// credits, or else the value that comes first among the launches. If no two rows differ only so, the summary says why.
func Across(d Dimension, launches []*series.Launch, o Options) *Result {
	r := newResult(o)
	r.Across = d
	groups, order := d.members(r.admitAll(launches))
	var tests []rowTest
	var lone []series.Key
	for _, group := range groups {
		slices.SortFunc(group, func(a, b *member) int { return cmp.Or(order[a.value]-order[b.value], a.key.Compare(b.key)) })
		for _, m := range group {
			slices.SortStableFunc(m.samples, func(a, b series.Sample) int { return a.Launch.Time.Compare(b.Launch.Time) })
		}
		for _, m := range group {
			if m.value != group[0].value {
				tests = append(tests, d.test(r.Statistic, group, m))
			} else if m.value == group[len(group)-1].value {
				lone = append(lone, m.key)
			}
		}
	}
	if len(tests) == 0 {
		r.doubts = []string{d.nothingDiffers(launches, groups)}
		r.conclude()
		return r
	}
	slices.SortFunc(tests, func(a, b rowTest) int {
		x, y := a.row.Key, b.row.Key
		x.Bytes, y.Bytes = 0, 0
		return cmp.Or(x.Compare(y), order[a.row.Sides.Base]-order[b.row.Sides.Base], order[a.row.Sides.New]-order[b.row.Sides.New],
			cmp.Compare(a.row.Bytes, b.row.Bytes))
	})
	slices.SortFunc(lone, series.Key.Compare)
	r.note(r.byCurve(fmt.Sprintf("has no other %s to compare with: ", d), lone), "benchmarks with nothing to compare with")
	r.judge(tests)
	r.describeSides()
	r.conclude()
	return r
}

// admitAll leaves out failed and flagged launches, whichever side they would be on, and those that lack the label.
func (r *Result) admitAll(launches []*series.Launch) (admitted []*series.Launch) {
	var leftOut []string
	label, byLabel := r.Across.label()
	for _, l := range launches {
		switch {
		case !l.Usable():
			leftOut = append(leftOut, "left out: "+r.whyUnusable(l))
		case byLabel && l.Labels[label] == "":
			leftOut = append(leftOut, "left out: "+r.names.Launch(l)+" has no label "+label)
		default:
			admitted = append(admitted, l)
		}
	}
	r.note(leftOut, "launches left out")
	return admitted
}

// test sets a member against the group's baseline, and against the one with the same engine if there are several.
func (d Dimension) test(statistic series.Statistic, group []*member, m *member) rowTest {
	engine := func(m *member) string { return cmp.Or(m.key.Variant.Term(schema.Engine), "none") }
	base := group[max(0, slices.IndexFunc(group, func(b *member) bool { return b.value == group[0].value && engine(b) == engine(m) }))]
	t := newRowTest(base.value, m.key, statistic, base.samples, m.samples)
	t.row.Sides = Sides{base.value, m.value}
	own, other := m.samples[0].Settings, base.samples[0].Settings
	switch {
	case engine(base) != engine(m):
		t.row.Notes = append(t.row.Notes, fmt.Sprintf("the engine differs too: %s against %s", engine(m), engine(base)))
	case d == "signal" && own.SignalInert && other.SignalInert, d == "credit" && own.CreditInert && other.CreditInert:
		t.row.Notes = append(t.row.Notes, "the option has no effect on this path")
	}
	return t
}

// describeSides counts each side's launches, and lists what else differs between them.
func (r *Result) describeSides() {
	label, byLabel := r.Across.label()
	order, bySides := list.Group(r.Rows, func(row Row) Sides { return row.Sides })
	for _, sides := range order {
		base, fresh := launchesOf(bySides[sides])
		for _, d := range differences(sides.Base, base, fresh) {
			if !byLabel || d.Name != series.LabelFact(label) {
				d.Sides = sides
				r.Differences = append(r.Differences, d)
			}
		}
	}
	_, fresh := launchesOf(r.Rows)
	r.NewLaunches = len(fresh)
	names, byBaseline := list.Group(r.Rows, func(row Row) string { return row.Sides.Base })
	for _, name := range list.Set(names) {
		base, _ := launchesOf(byBaseline[name])
		r.Baselines = append(r.Baselines, BaselineUsed{Name: name, Launches: len(base)})
	}
}

// launchesOf lists each launch once for a side.
func launchesOf(rows []Row) (base, fresh []*series.Launch) {
	launch := func(s series.Sample) *series.Launch { return s.Launch }
	ofBase, ofNew := samplesOf(rows)
	base, _ = list.Group(ofBase, launch)
	fresh, _ = list.Group(ofNew, launch)
	return base, fresh
}

func (d Dimension) nothingDiffers(launches []*series.Launch, groups map[series.Key][]*member) string {
	seen := map[string]bool{}
	for _, group := range groups {
		seen[group[0].value] = true
	}
	values := firstFew(slices.Sorted(maps.Keys(seen)), "values")
	switch {
	case !slices.ContainsFunc(launches, (*series.Launch).Usable):
		return "every launch has failed or cannot be used"
	case len(values) == 0:
		return fmt.Sprintf("no row has a %s", d)
	case len(values) == 1:
		return fmt.Sprintf("there is only one %s to compare: %s", d, values[0])
	}
	return fmt.Sprintf("no two rows differ only in %s (%s): give them the same test, options, ranks and sizes", d, strings.Join(values, ", "))
}

// suggestAcross names the one setting in which two sides differ, if that is why they have no row in common.
func suggestAcross(base, fresh *series.Table) string {
	for _, d := range settings {
		values := map[series.Key]string{}
		for _, key := range base.Keys {
			value, rest := d.of(base.Of(key)[0])
			values[rest] = value
		}
		for _, key := range fresh.Keys {
			if value, rest := d.of(fresh.Of(key)[0]); value != "" && values[rest] != "" && values[rest] != value {
				return fmt.Sprintf(": the sides differ in %s, which --across %s compares", d, d)
			}
		}
	}
	return ""
}
