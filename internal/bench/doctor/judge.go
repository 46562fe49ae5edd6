package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/results"
)

// setting is something that should be the same wherever it is found.
type setting struct {
	Check  string
	What   string // such as "the firmware of MT_0000000838". Settings are compared if this and Kind are equal
	Kind   string
	Device string
	Value  string
	Amount float64 // where more is better
	Drain  bool    // if it is the odd one, and a lesser amount
}

var remedies = map[string]string{
	devices:  "look for the device in lspci, ibstat and dmesg, and check its cable and the switch's port",
	firmware: "install the same firmware everywhere, as with mlxfwmanager",
	driver:   "install the same driver everywhere, and reboot",
	kernel:   "boot the same kernel everywhere",
	mtu:      "set it with ip link set DEVICE mtu N, and on the switch",
}

// Judge gives a failed check for each finding, a skipped one for each reason not to have looked, and a pass only
// where there is neither on any host.
func Judge(reports []Report) (all []results.Check) {
	hosts := byHost(reports)
	compareSettings(hosts)
	for _, c := range checks {
		before := len(all)
		remarks := map[results.Outcome]map[string][]string{results.Skip: {}, results.Pass: {}} // the hosts, by text
		for _, host := range hosts {
			for _, n := range host.Notes {
				switch {
				case n.Check != c.Name:
				case n.Outcome == results.Fail:
					all = append(all, results.Check{Name: c.Name, Claim: c.Claim, Outcome: results.Fail, Host: host.Host, Device: n.Device, Drain: n.Drain,
						Reason: strings.TrimSpace(host.Host+" "+n.Device) + ": " + n.Text})
				default:
					remarks[n.Outcome][n.Text] = append(remarks[n.Outcome][n.Text], host.Host)
				}
			}
		}
		for _, reason := range withHosts(remarks[results.Skip]) {
			all = append(all, results.Check{Name: c.Name, Claim: c.Claim, Outcome: results.Skip, Reason: reason})
		}
		if len(all) == before {
			c.Outcome, c.Reason = results.Pass, strings.Join(withHosts(remarks[results.Pass]), "; ")
			all = append(all, c)
		}
	}
	return all
}

func withHosts(hostsByText map[string][]string) (lines []string) {
	for _, text := range slices.Sorted(maps.Keys(hostsByText)) {
		lines = append(lines, some(hostsByText[text])+": "+text)
	}
	return lines
}

// byHost joins the reports of a host's ranks. Where they have read several dumps, each of those is a host.
func byHost(reports []Report) (hosts []*Report) {
	found, trees := map[[2]string]*Report{}, map[string]int{}
	for _, r := range reports {
		host := found[[2]string{r.Host, r.Dump}]
		if host == nil {
			host = &Report{Host: r.Host, Dump: r.Dump, Settings: r.Settings}
			found[[2]string{r.Host, r.Dump}], hosts = host, append(hosts, host)
			trees[r.Host]++
		}
		for _, n := range r.Notes {
			if !slices.Contains(host.Notes, n) {
				host.Notes = append(host.Notes, n)
			}
		}
	}
	for _, host := range hosts {
		if trees[host.Host] > 1 {
			host.Host = cmp.Or(host.Dump, host.Host)
		}
	}
	return hosts
}

// tally is how a setting is found over all hosts.
type tally struct {
	votes map[string]int // by value
	total int
	usual setting
	tied  bool
	hosts map[*Report]bool
}

func (s setting) key() [2]string { return [2]string{s.What, s.Kind} }

func count(hosts []*Report) map[[2]string]*tally {
	tallies := map[[2]string]*tally{}
	for _, host := range hosts {
		for _, s := range host.Settings {
			t := tallies[s.key()]
			if t == nil {
				t = &tally{votes: map[string]int{}, usual: s, hosts: map[*Report]bool{}}
				tallies[s.key()] = t
			}
			t.votes[s.Value]++
			t.total, t.hosts[host] = t.total+1, true
			if cmp.Or(cmp.Compare(t.votes[s.Value], t.votes[t.usual.Value]), cmp.Compare(s.Amount, t.usual.Amount), cmp.Compare(s.Value, t.usual.Value)) > 0 {
				t.usual = s
			}
		}
	}
	for _, t := range tallies {
		t.tied = 2*t.votes[t.usual.Value] <= t.total
	}
	return tallies
}

func compareSettings(hosts []*Report) {
	tallies := count(hosts)
	for _, host := range hosts {
		compared := map[string]bool{}
		var odd []setting
		holders := map[setting][]string{}
		for _, s := range host.Settings {
			t := tallies[s.key()]
			compared[s.Check] = compared[s.Check] || len(t.hosts) > 1
			if s.Value == t.usual.Value {
				continue
			}
			device := s.Device
			s.Device = ""
			if holders[s] == nil {
				odd = append(odd, s)
			}
			holders[s] = append(holders[s], device)
		}
		for _, s := range odd {
			t := tallies[s.key()]
			expected := fmt.Sprintf("%s, as in %d of %d", t.usual.Value, t.votes[t.usual.Value], t.total)
			if t.tied {
				expected += ", which is not a majority"
			}
			host.find(s.Check, severity(s.Drain && s.Amount < t.usual.Amount), strings.Join(holders[s], ","), s.What+" is "+s.Value, expected, remedies[s.Check])
		}
		for check, done := range compared {
			if !done {
				host.skip(check, "no similar host to compare with; start doctor on several with srun or mpirun")
			}
		}
	}
}
