package reg_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/kernel"
	"github.com/ginbench/ginbench/internal/bench/memdomain"
	"github.com/ginbench/ginbench/internal/bench/reg"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// hostOnly is the fake transport, with the abilities of one that registers only host memory.
type hostOnly struct {
	fabric.Domain
	fabric.Registrar
}

func (hostOnly) Abilities() fabric.Abilities { return fabric.Abilities{HostKeys: true} }

// open tries a transport that works, and then one whose probe on rank 1 and whose opening give these errors.
func open(kinds []memdomain.Kind, absent, failure error) (rows, notes string, err error) {
	fake := &transporttest.Fake{}
	err = transporttest.RunRanks(2, time.Minute, func(job *transporttest.Job) error {
		works := reg.Transport{Name: "fake", Open: func() (*memdomain.Domain, fabric.Domain, error) {
			beneath, _ := fake.Open(job)
			domain, err := memdomain.Open(job, hostOnly{Domain: beneath}, nil)
			return domain, beneath, err
		}}
		other := reg.Transport{Name: "other", Probe: func() error { return []error{nil, absent}[job.Rank()] },
			Open: func() (*memdomain.Domain, fabric.Domain, error) { return nil, nil, failure }}
		var said string
		set, err := reg.Open(job, []reg.Transport{works, other}, kinds, 4096, func(note string) { said += note + "\n" })
		if err != nil {
			return err
		}
		if job.Rank() == 0 {
			notes = said
			for _, b := range set.Benchmarks {
				row := b.Describe(kernel.Lane{}, 4096).Row
				rows += fmt.Sprintf("%s %s %s; ", row.Transport, row.Options.LocalMemory, row.Op)
			}
		}
		return set.Close()
	})
	return rows, notes, err
}

func TestWhatAnyRankLacksIsSkipped(t *testing.T) {
	rows, notes, err := open([]memdomain.Kind{memdomain.Host, memdomain.Device}, errors.New("not installed"), errors.New("it was opened"))
	if err != nil || rows != "fake host register; fake host deregister; " ||
		!strings.Contains(notes, "device memory: there is no GPU") || !strings.Contains(notes, "other: not installed") {
		t.Errorf("rows %q, notes %q, %v", rows, notes, err)
	}
}

func TestATransportThatIsPresentMustOpen(t *testing.T) {
	for _, failure := range []error{errors.New("refused"), gin.ErrTimeout, errors.Join(errors.ErrUnsupported, gin.ErrTimeout)} {
		if _, _, err := open([]memdomain.Kind{memdomain.Host}, nil, failure); !errors.Is(err, failure) {
			t.Errorf("%v became %v", failure, err)
		}
	}
}

func TestNothingToMeasureIsAnError(t *testing.T) {
	if _, _, err := open([]memdomain.Kind{memdomain.Device}, errors.New("not installed"), nil); err == nil || !strings.Contains(err.Error(), "no transport can register") {
		t.Errorf("got %v", err)
	}
}
