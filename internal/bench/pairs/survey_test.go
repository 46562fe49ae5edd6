package pairs

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ginbench/ginbench/internal/results/links"
	"github.com/ginbench/ginbench/results"
)

// madeUp is a fabric with a NIC for each rank. It runs on synctest's clock, where a step takes 60 ms.
type madeUp struct {
	hosts, perHost int
	between        Between
	noise          float64
	duration       time.Duration
	// rate gives the share of the usual rate between two ports, such as "n1/ib0", or 0 if they are cut off.
	rate  func(ports string, at time.Duration) float64
	loses string // a part of the names of the ports that do
}

func (f madeUp) survey(t *testing.T, seed uint64) (s *Survey, steps int) {
	s, random, hosts := &Survey{Terms: links.Terms{Threshold: 0.3}, sharedMemory: true}, rand.New(rand.NewPCG(seed, 0)), []string(nil)
	for rank := range f.hosts * f.perHost {
		hosts = append(hosts, fmt.Sprint("n", rank/f.perHost))
		s.Ranks = append(s.Ranks, results.Rank{Host: hosts[rank], NIC: &results.NIC{Name: fmt.Sprint("ib", rank%f.perHost)}})
	}
	synctest.Test(t, func(*testing.T) {
		began := time.Now()
		s.measure = func(routes []Route) (readings []Reading, _ error) {
			for _, route := range routes {
				a, b := s.Ranks[route.Pair[0]], s.Ranks[route.Pair[1]]
				us, ports := 2.0, a.Host+"/"+a.NIC.Name+" "+b.Host+"/"+b.NIC.Name
				r := Reading{Latency: results.Times{Median: &us}, BytesPerS: 48e9 / math.Exp(f.noise*math.Abs(random.NormFloat64()))}
				if a.Host != b.Host {
					r.BytesPerS *= f.rate(ports, time.Since(began))
					if f.loses != "" && strings.Contains(ports, f.loses) || random.Float64() < 0.01 {
						r.Counters = []results.Counter{{Host: a.Host, Device: a.NIC.Name, Name: "packet_seq_err", Change: 3}}
					}
				}
				if r.BytesPerS == 0 {
					r = Reading{Failure: "no progress"}
				}
				readings = append(readings, r)
			}
			steps++
			time.Sleep(60 * time.Millisecond)
			return readings, nil
		}
		rounds, _ := Options{Between: f.between}.Schedule(hosts, nil, seed)
		s.plan(rounds, results.Row{Transport: "shm+verbs"})
		for s.cycles == 0 || time.Since(began) < f.duration {
			_ = s.cycle() // measure never fails
		}
	})
	return s, steps
}

// at gives a share to the pairs that have all the parts among their ports' names.
func at(share float64, parts ...string) func(string, time.Duration) float64 {
	return func(ports string, _ time.Duration) float64 {
		if slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(ports, part) }) {
			return 1
		}
		return share
	}
}

func causesOf(s *Survey) (causes string) {
	rows, suspects := s.Findings()
	for _, suspect := range suspects {
		causes += fmt.Sprint(suspect.Kind, suspect.Hosts, suspect.NIC, ";")
	}
	if causes == "" && slices.ContainsFunc(rows, func(r results.Row) bool { return r.Link.TooNoisy }) {
		return "too noisy"
	}
	return causes
}

func TestTheCauseIsToldApart(t *testing.T) {
	for _, c := range []struct {
		want string
		madeUp
	}{
		{"", madeUp{hosts: 5, perHost: 8, rate: at(1)}},
		{"nic[n2]ib1;", madeUp{hosts: 5, perHost: 8, rate: at(0.6, "n2/ib1")}},
		{"nic[n2]ib1;", madeUp{hosts: 16, perHost: 4, rate: at(0, "n2/ib1")}},
		{"host[n2];", madeUp{hosts: 5, perHost: 8, rate: at(0.6, "n2/")}},
		{"host[n2];", madeUp{hosts: 16, perHost: 4, rate: at(0, "n2/")}},
		{"host[n1];", madeUp{hosts: 3, perHost: 1, rate: at(0.6, "n1/")}},
		{"host[n1];", madeUp{hosts: 3, perHost: 2, rate: at(0.6, "n1/")}},
		{"host[n2];", madeUp{hosts: 6, perHost: 1, rate: at(1), loses: "n2/"}},
		{"rail[]ib3;", madeUp{hosts: 5, perHost: 8, rate: at(0.6, "ib3")}},
		{"link[n1 n3];", madeUp{hosts: 5, perHost: 8, rate: at(0.6, "n1/", "n3/")}},
		{"link[n0 n1];", madeUp{hosts: 2, perHost: 8, rate: at(0.6, "n1/ib5")}},
		{"link[n0 n1];", madeUp{hosts: 2, perHost: 2, rate: at(0, "n1/")}},
		{"too noisy", madeUp{hosts: 4, perHost: 1, rate: at(1), loses: "/"}},
	} {
		c.between, c.noise = Rails, 0.03
		for seed := range uint64(10) {
			if s, _ := c.survey(t, seed); causesOf(s) != c.want {
				t.Errorf("%d hosts of %d, seed %d: got %q, want %q", c.hosts, c.perHost, seed, causesOf(s), c.want)
			}
		}
	}
}

func TestNoiseIsNoFaultAndNoPass(t *testing.T) {
	outcomes := map[string]int{}
	for seed := range uint64(100) {
		healthy, _ := madeUp{hosts: 4, perHost: 2, between: Rails, noise: 0.6, duration: 5 * time.Second, rate: at(1)}.survey(t, seed)
		slow, _ := madeUp{hosts: 4, perHost: 1, between: Rails, noise: 0.6, duration: 2 * time.Second, rate: at(0.75, "n2/")}.survey(t, seed)
		outcomes["healthy: "+causesOf(healthy)]++
		outcomes["slow: "+causesOf(slow)]++
	}
	if outcomes["healthy: too noisy"]+outcomes["healthy: "] < 98 {
		t.Errorf("noise is blamed on hosts: %v", outcomes)
	}
	if outcomes["slow: "] > 5 {
		t.Errorf("noise hides a host that is only just too slow: %v", outcomes)
	}
}

func TestAFaultThatComesAndGoesIsNamedWithItsTimes(t *testing.T) {
	s, _ := madeUp{hosts: 8, perHost: 2, between: Rails, noise: 0.03, duration: 10 * time.Minute, rate: func(ports string, now time.Duration) float64 {
		return at([]float64{1, 0.1}[now/(4*time.Second)%2], "n2/ib1")(ports, now)
	}}.survey(t, 1)
	if got := causesOf(s); got != "nic[n2]ib1;" {
		t.Fatal(got)
	}
	_, suspects := s.Findings()
	incidents, began := suspects[0].Incidents, time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	if from := incidents[0].From.Sub(began); from < 4*time.Second || from > 5*time.Second {
		t.Errorf("it was first slow after %v, want 4 s", from)
	}
	if len(incidents) > 16 {
		t.Errorf("%d incidents are kept", len(incidents))
	}
}

func TestAShortFaultAmongThreeHostsNamesTheHost(t *testing.T) {
	for seed := range uint64(30) {
		from := 2*time.Second + time.Duration(seed)*70*time.Millisecond
		s, _ := madeUp{hosts: 3, perHost: 1, between: Rails, noise: 0.03, duration: 10 * time.Second, rate: func(ports string, now time.Duration) float64 {
			if now < from || now > from+3*time.Second {
				return 1
			}
			return at(0.1, "n1/")(ports, now)
		}}.survey(t, seed)
		if got := causesOf(s); got != "host[n1];" {
			t.Errorf("seed %d: %s", seed, got)
		}
	}
}

func TestASlowPeriodOfAllHostsBlamesNobody(t *testing.T) {
	for hosts := 3; hosts <= 5; hosts++ {
		s, _ := madeUp{hosts: hosts, perHost: 2, between: Rails, noise: 0.03, duration: 20 * time.Second, rate: func(_ string, now time.Duration) float64 {
			return []float64{1, 0.3, 1, 1, 1}[now/(5*time.Second)]
		}}.survey(t, 1)
		if _, suspects := s.Findings(); len(suspects) > 0 {
			t.Errorf("%d hosts: %+v", hosts, suspects)
		}
	}
}

func TestRailsThatDoNotReachEachOtherBlameNoHost(t *testing.T) {
	s, _ := madeUp{hosts: 4, perHost: 4, between: AllRanks, rate: func(ports string, _ time.Duration) float64 {
		return float64(strings.Count(ports, ports[len(ports)-3:]) - 1)
	}}.survey(t, 1)
	if got := causesOf(s); got != "" {
		t.Error(got)
	}
	if got := s.LeftOut(); got != 6*12 {
		t.Errorf("%d pairs were left out", got)
	}
}

func TestAThousandHostsTakeFewSteps(t *testing.T) {
	if testing.Short() {
		t.Skip("takes some seconds")
	}
	s, steps := madeUp{hosts: 1024, perHost: 8, between: Rails, noise: 0.03, rate: at(0.5, "n700/")}.survey(t, 1)
	if got := causesOf(s); got != "host[n700];" {
		t.Error(got)
	}
	if steps > 600 {
		t.Errorf("%d steps", steps)
	}
}
