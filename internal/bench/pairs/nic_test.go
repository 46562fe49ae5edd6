package pairs

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/results"
)

// fabricOf is a made-up one of 400 Gbit/s, without noise. Ranks share the NICs of their host evenly.
type fabricOf struct {
	hosts, perHost, nics int
	rails, tryRails      bool
	viaCPU               bool // each second GPU reaches its NIC through the CPU, at under half the line rate
	minShare             float64
	// rate gives the share of the line rate between two ports, such as "n1/ib0", or 0 if they are cut off.
	rate  func(a, b string) float64
	loses func(a, b string) int64
}

func (f fabricOf) survey(t *testing.T) *Survey {
	s, line := &Survey{Threshold: 0.3, MinShare: f.minShare, TryRails: f.tryRails}, 400.0
	for rank := range f.hosts * f.perHost {
		s.Hosts = append(s.Hosts, fmt.Sprint("n", rank/f.perHost))
		s.NICs = append(s.NICs, &results.NIC{Name: fmt.Sprint("ib", rank%f.perHost*f.nics/f.perHost), GbitPerS: &line})
		if f.viaCPU {
			s.ViaCPU = append(s.ViaCPU, []string{"", "PHB"}[rank%2])
		}
	}
	s.Measure = func(round []Pair) (readings []Reading, _ error) {
		var used []string
		for _, p := range round {
			us, a, b := 2.0, s.Hosts[p[0]]+"/"+s.NICs[p[0]].Name, s.Hosts[p[1]]+"/"+s.NICs[p[1]].Name
			r := Reading{Latency: results.Times{Median: &us}, BytesPerS: 300e9}
			if s.across(p) {
				if slices.Contains(used, a) || slices.Contains(used, b) {
					t.Fatalf("two pairs of %v share a NIC", round)
				}
				used, r.BytesPerS = append(used, a, b), 50e9*f.rate(a, b)
				if f.loses != nil {
					r.Counters = []results.Counter{{Host: s.Hosts[p[0]], Device: "ib0", Name: "packet_seq_err", Change: f.loses(a, b)}}
				}
			}
			r.OnGPU = true
			if f.viaCPU && s.across(p) && p[0]%2+p[1]%2 > 0 {
				r.BytesPerS = min(r.BytesPerS, 22e9)
			}
			if r.BytesPerS == 0 {
				r = Reading{Failure: "no progress"}
			}
			readings = append(readings, r)
		}
		return readings, nil
	}
	schedule := Rounds(upTo(len(s.Hosts)), 0, 1)
	if f.rails {
		schedule = byRail(s.Hosts, 0, 1)
	}
	_ = s.Run(schedule) // Measure never fails
	return s
}

// at gives a share to the pairs that have all the parts among their ports' names.
func at(share float64, parts ...string) func(a, b string) float64 {
	return func(a, b string) float64 {
		if slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(a+" "+b, part) }) {
			return 0.95
		}
		return share
	}
}

func causesOf(s *Survey) string {
	var causes []string
	for _, suspect := range s.Diagnose() {
		causes = append(causes, fmt.Sprint(suspect.Kind, suspect.Hosts, suspect.NIC, ";"))
	}
	slices.Sort(causes)
	return strings.Join(causes, "")
}

func TestANICARailAndAHostAreToldApart(t *testing.T) {
	for want, rate := range map[string]func(a, b string) float64{
		"":                       at(0.95),
		"nic[n2]ib1;":            at(0.5, "n2/ib1"),
		"host[n2];":              at(0.5, "n2/"),
		"rail[]ib3;":             at(0.5, "ib3"),
		"link[n1 n3];":           at(0.5, "n1/", "n3/"),
		"nic[n0]ib2;nic[n3]ib2;": func(a, b string) float64 { return min(at(0.5, "n0/ib2")(a, b), at(0.5, "n3/ib2")(a, b)) },
	} {
		for _, f := range []fabricOf{{perHost: 8, nics: 8, rails: true}, {perHost: 8, nics: 4, rails: true}, {perHost: 8, nics: 8}} {
			f.hosts, f.rate = 5, rate
			if s := f.survey(t); causesOf(s) != want {
				t.Errorf("%d NICs, by rail %v: got %q, want %q", f.nics, f.rails, causesOf(s), want)
			}
		}
	}
}

func TestNoSlowLinkIsAccusedInAClassThatCannotBeCompared(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		slow := Pair{random.IntN(2), 2 + random.IntN(2)}
		s := cluster{2, 2 + random.IntN(2), slowIf(5, func(p Pair) bool { return p == slow || p == Pair{0, 4} }), 0}.survey(seed)
		if !slices.Contains(s.Uncompared(), "links between hosts") || slices.ContainsFunc(s.Links, func(l *Link) bool { return l.Across && l.Suspect }) {
			t.Fatalf("seed %d: cannot tell of %v, and accuses %s", seed, s.Uncompared(), names(s.Diagnose()))
		}
	}
	// Two hosts with eight NICs each have enough links to compare, though not to say which end is slow.
	if s := (fabricOf{hosts: 2, perHost: 8, nics: 8, rails: true, rate: at(0.5, "n1/ib5")}).survey(t); s.Uncompared() != nil ||
		!strings.HasPrefix(s.Diagnose()[0].Reason, "the link between rank 5 (host n0, ib5) and rank 13 (host n1, ib5) is slow") {
		t.Errorf("cannot tell of %v, and found %+v", s.Uncompared(), s.Diagnose())
	}
}

func TestTheLineRateBlamesANICOnlyIfTheOthersReachIt(t *testing.T) {
	for want, rate := range map[string]func(a, b string) float64{"nic[n1]ib0;": at(0.78, "n1/ib0"), "": at(0.5)} {
		if s := (fabricOf{hosts: 4, perHost: 2, nics: 2, rails: true, minShare: 0.8, rate: rate}).survey(t); causesOf(s) != want {
			t.Errorf("got %q, want %q", causesOf(s), want)
		}
	}
}

func TestLossIsBlamedOnlyWhereItStandsOut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for name, c := range map[string]struct {
		lossy  string  // parts of the names of the ports
		loss   int64   // of those, in each try
		strays float64 // the chance that any pair loses a packet
		want   string
	}{
		"one host":                {"n2/", 1, 0, "host[n2];"},
		"one link":                {"n2/ n4/", 1, 0, "link[n2 n4];"},
		"one link among strays":   {"n2/ n4/", 200, 0.6, "link[n2 n4];"},
		"one host, and all a bit": {"n2/", 400, 1, "host[n2];"},
		"everywhere":              {"", 200, 0, ""},
		"now and then":            {"", 0, 0.05, ""},
		"half the time":           {"", 0, 0.5, ""},
	} {
		s := fabricOf{hosts: 12, perHost: 1, nics: 1, rate: at(0.95), loses: func(a, b string) (lost int64) {
			if random.Float64() < c.strays {
				lost += 1 + 44*random.Int64N(2) // a segment, or all those of one send
			}
			if at(0, strings.Fields(c.lossy)...)(a, b) == 0 {
				lost += c.loss
			}
			return lost
		}}.survey(t)
		if causesOf(s) != c.want || c.want != "" && !strings.Contains(s.Diagnose()[0].Reason, " loses packets") {
			t.Errorf("%s: got %+v, want %q", name, s.Diagnose(), c.want)
		}
	}
}

func TestADeadHostCostsFewTimeoutsAndHidesNoOtherPair(t *testing.T) {
	s := fabricOf{hosts: 16, perHost: 4, nics: 4, rails: true, rate: at(0, "n3/")}.survey(t)
	dead := len(slices.DeleteFunc(slices.Clone(s.Links), func(l *Link) bool { return l.Failure == "" }))
	if alive := 4*15*14/2 + 16*6; causesOf(s) != "host[n3];" || dead > 4*4 || len(s.Links)-dead != alive {
		t.Errorf("%s, from %d dead pairs of %d", causesOf(s), dead, len(s.Links))
	}
}

func TestRailsThatDoNotReachEachOtherBlameNoHost(t *testing.T) {
	railOnly := func(rate func(a, b string) float64) func(a, b string) float64 {
		return func(a, b string) float64 {
			if a[len(a)-1] != b[len(b)-1] {
				return 0
			}
			return rate(a, b)
		}
	}
	for _, nics := range []int{8, 4} {
		for _, c := range []struct {
			rate func(a, b string) float64
			want string
		}{{at(0.95), ""}, {at(0.5, "n2/ib1"), "nic[n2]ib1;"}, {at(0, "n2/ib1"), "nic[n2]ib1;"}, {at(0, "n2/"), "host[n2];"}} {
			f := fabricOf{hosts: 6, perHost: 8, nics: nics, rate: railOnly(c.rate)}
			s := f.survey(t)
			if dead := len(slices.DeleteFunc(slices.Clone(s.Links), func(l *Link) bool { return !l.acrossRails })); causesOf(s) != c.want+"rail[];" || dead > 8*24 {
				t.Errorf("%d NICs: got %q after %d timeouts, want %q and the rails", nics, causesOf(s), dead, c.want)
			}
			f.rails, f.tryRails = true, true
			if s := f.survey(t); causesOf(s) != c.want || !s.RailOnly {
				t.Errorf("%d NICs, by rail: got %q, apart %v, want %q", nics, causesOf(s), s.RailOnly, c.want)
			}
			f.rate = c.rate
			if s := f.survey(t); causesOf(s) != c.want || s.RailOnly {
				t.Errorf("%d NICs, joined: got %q, apart %v, want %q", nics, causesOf(s), s.RailOnly, c.want)
			}
		}
	}
}

func TestGPUsWithoutANICOnTheirSwitchAreComparedWithEachOther(t *testing.T) {
	for want, rate := range map[string]func(a, b string) float64{"": at(0.95), "rank[n2];": at(0.5, "n2/ib1"), "nic[n2]ib1;": at(0.25, "n2/ib1")} {
		if s := (fabricOf{hosts: 4, perHost: 8, nics: 4, rails: true, viaCPU: true, minShare: 0.8, rate: rate}).survey(t); causesOf(s) != want {
			t.Errorf("got %q, want %q", causesOf(s), want)
		}
	}
}
