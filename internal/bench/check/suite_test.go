package check_test

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/bench/check"
	"github.com/ginbench/ginbench/internal/bench/memdomain"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
)

// hostOnly is the fake transport, with the abilities of one that registers only host memory.
type hostOnly struct {
	fabric.Domain
	fabric.Registrar
}

func (hostOnly) Abilities() fabric.Abilities { return fabric.Abilities{HostKeys: true} }

type recording struct {
	text string
	full error
}

func (*recording) SetSubject(string) {}

func (r *recording) SetMemory(domains []results.MemoryDomain) error {
	for _, d := range domains {
		r.text += fmt.Sprintf("%s %v; ", d.Kind, d.Supported)
	}
	return nil
}

func (r *recording) AddCheck(c results.Check) error {
	r.text += fmt.Sprintf("%s %s on %s/%s; ", c.Outcome, c.Name, c.Transport, c.Provider)
	return r.full
}

// runSuite returns what rank 0 has recorded.
func runSuite(fake *transporttest.Fake, suite check.Suite, full error) (string, error) {
	recordings := []recording{{full: full}, {}}
	err := transporttest.RunRanks(2, time.Minute, func(job *transporttest.Job) error {
		domain, _ := fake.Open(job)
		setup := check.Setup{Job: job, Domain: domain, Timeout: 20 * time.Second,
			OpenMemory: func(job fabric.Job) (*memdomain.Domain, error) {
				return memdomain.Open(job, hostOnly{Domain: domain}, nil)
			}}
		_, err := suite.Run(setup, "mixed", "lo", &recordings[job.Rank()])
		return err
	})
	return recordings[0].text, err
}

var valuesAndDevice = check.Suite{Only: regexp.MustCompile("^gin/values$|^memory/device/"), Kinds: []memdomain.Kind{memdomain.Host, memdomain.Device}}

func TestASuiteGoesOnAfterAFailedCheckAndSkipsAbsentMemory(t *testing.T) {
	for outcome, flaw := range map[string]transporttest.Flaw{"pass": "", "fail": transporttest.WidensValues} {
		got, err := runSuite(&transporttest.Fake{Flaw: flaw}, valuesAndDevice, nil)
		if want := "host [allocate register key]; device []; " + outcome + " gin/values on mixed/lo; skip memory/device on fake/lo; "; err != nil || got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestTheOnlyKindOfMemoryMustBeThere(t *testing.T) {
	if _, err := runSuite(&transporttest.Fake{}, check.Suite{Kinds: []memdomain.Kind{memdomain.Device}}, nil); err == nil || !strings.Contains(err.Error(), "device: there is no GPU") {
		t.Errorf("got %v", err)
	}
}

func TestASuiteStopsIfAResultCannotBeSaved(t *testing.T) {
	full := errors.New("the disk is full")
	if got, err := runSuite(&transporttest.Fake{}, valuesAndDevice, full); !errors.Is(err, full) || strings.Contains(got, "skip") {
		t.Errorf("got %q, %v", got, err)
	}
}
