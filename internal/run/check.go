package run

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/bench/check"
	"github.com/ginbench/ginbench/internal/bench/memdomain"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/verdict"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/dynlib"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// Check runs the conformance suite.
type Check struct {
	check.Suite
	Engine  gin.Engine
	Guard   bool
	Seed    int64
	Repeats int
	Timeout time.Duration // of one check, and well below the job's
}

func (Check) validate(fabric.Job) error { return nil }

func (c Check) run(r *rank) error {
	runtime.GOMAXPROCS(8)                 // a check has up to five threads that spin
	const forkSafety = "FI_EFA_FORK_SAFE" // without which, before Linux 5.13, that provider aborts at a fork
	dynlib.SetDefault(forkSafety, "1")
	session, own, err := r.openMemoryGPU(c.Kinds)
	if err != nil {
		return err
	}
	domain, err := r.openForMemory(r.Transport.host(), session)
	if err != nil {
		return err
	}
	path := domain.Describe()
	if strings.HasPrefix(path.Provider, "efa") {
		r.recorder.addVariable(forkSafety, os.Getenv(forkSafety))
	}
	setup := check.Setup{Job: r.job, Domain: fabricOf(domain), Engine: c.Engine, Guard: c.Guard, Seed: uint64(c.Seed), Repeats: c.Repeats, Timeout: c.Timeout,
		OpenMemory: func(job fabric.Job) (*memdomain.Domain, error) {
			return r.Transport.backEnd.(memoryBackEnd).openMemory(job, fabricOf(domain), session)
		}}
	if t := r.Transport; !t.Host {
		path.Name, path.Provider, setup.NoGIN = t.Name, "", fabric.Unsupported("the gin/ checks run only on the CPU's transports")
	}
	r.useNIC(domain)
	r.useBackEnd(path.Name, domain)
	if _, err := place(r.job, 0, sys.Clock{}, own, r.recorder); err != nil {
		return err
	}
	if err := r.begin(path.Name); err != nil {
		return err
	}
	if path.Provider != "" {
		if err := r.recorder.comment("provider " + text.Printable(path.Provider)); err != nil {
			return err
		}
	}
	all, err := c.Run(setup, path.Name, path.Provider, r.recorder)
	if err != nil {
		return err
	}
	summary, failed := verdict.CheckSummary(all)
	if err := r.recorder.comment(summary); err != nil {
		return err
	}
	if err := domain.Close(); err != nil {
		return err
	}
	if err := session.Close(); err != nil || failed == 0 || r.job.Rank() != 0 {
		return err
	}
	return resultError{fmt.Errorf("%d of %d checks failed", failed, len(all))}
}
