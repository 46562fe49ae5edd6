package run

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/bench/pairs"
	"github.com/ginbench/ginbench/internal/launch"
	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
)

func TestJobValidation(t *testing.T) {
	for _, c := range []struct {
		ranks int
		work  Work
		last  func(*Options) error // makes the last rank differ, and gives its usage error
		want  string
	}{
		{2, PointToPoint{}, nil, ""},
		{3, Collective{Root: 2}, nil, ""},
		{3, Collective{Root: EveryRoot}, nil, ""},
		{3, &Pairs{}, nil, ""},
		{1, Check{}, nil, ""},
		{1, PointToPoint{}, nil, "started 1; ask it for 2"},
		{3, PointToPoint{}, nil, "exactly 2 ranks, but the launcher started 3"},
		{3, Collective{Root: 3}, nil, "the ranks are 0 to 2"},
		{1, &Pairs{}, nil, "at least 2 ranks"},
		{4, &Pairs{Options: pairs.Options{Between: pairs.Hosts}}, nil, "all ranks are on localhost"},
		{3, Check{}, func(o *Options) error { o.Build.Version = "v2"; return nil }, "and v2 on rank 2"},
		{3, Check{}, func(o *Options) error { o.Args = []string{"-n"}; return nil }, `["-n"] on rank 2`},
		{1, nil, func(*Options) error { return Usagef("bad flag") }, "bad flag"},
		{3, Check{}, func(*Options) error { return Usagef("bad variable") }, "on rank 2 (host localhost): bad variable"},
	} {
		_ = transporttest.RunRanks(c.ranks, time.Minute, func(job *transporttest.Job) error {
			o := Options{Work: c.work}
			var usage error
			if c.last != nil && job.Rank() == c.ranks-1 {
				usage = c.last(&o)
			}
			err := validateJob(job, o, usage)
			var said strings.Builder
			status := Complain(&said, err)
			if c.want == "" && err != nil || c.want != "" && (status != ExitUsage || !strings.Contains(err.Error(), c.want) || (said.Len() > 0) != (job.Rank() == 0)) {
				t.Errorf("rank %d of %d has status %d for %v, and says %q; want %q, said by rank 0 alone", job.Rank(), c.ranks, status, err, &said, c.want)
			}
			return nil
		})
	}
}

func TestAFailedJobIsNoUsageError(t *testing.T) {
	_ = transporttest.RunRanks(2, time.Minute, func(job *transporttest.Job) error {
		if job.Rank() == 1 {
			return errors.New("died")
		}
		if err := validateJob(job, Options{Work: Check{}}, nil); Complain(io.Discard, err) != ExitFailed {
			t.Errorf("got %v", err)
		}
		return nil
	})
}

func TestPlacementReachesEveryRankAndTheRecord(t *testing.T) {
	err := transporttest.RunRanks(3, time.Minute, func(job *transporttest.Job) error {
		recorder := newRecorder(Options{Stderr: io.Discard}, "local", job.Rank() == 0)
		here, err := place(job, 1, sys.Clock{}, ownGPU{}, recorder)
		if ranks := recorder.ranks(); err == nil && (len(here.CPUs) != 1 || here.MachineMates != 3 ||
			job.Rank() == 0 && (len(ranks) != 3 || ranks[2].Rank != 2 || ranks[0].CPUs[0] != here.CPUs[0])) {
			err = fmt.Errorf("placed at %+v among %+v", here, ranks)
		}
		if err == nil && (checkHosts(job, 1) != nil || (checkHosts(job, 2) != nil) != (job.Rank() == 0)) {
			err = errors.New("the hosts are miscounted")
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
}

func TestNoFailureIsTakenForSomethingMilder(t *testing.T) {
	died, byPeer := errors.New("rank 1 died"), fmt.Errorf("rank 1 failed: %w", launch.ErrReportedByPeer)
	for name, c := range map[string]struct {
		err, leaving   error
		unsaved        bool
		status         int
		said, recorded string
	}{
		"success":                     {nil, nil, false, ExitOK, "", "ok"},
		"a finding":                   {errSuspect, nil, false, ExitFinding, "", "ok"},
		"a usage error":               {Usagef("bad flag"), nil, false, ExitUsage, "bad flag", ""},
		"a failed check":              {resultError{errors.New("1 of 2")}, nil, false, ExitFailed, "1 of 2", "failed"},
		"a peer's failure":            {byPeer, nil, false, ExitFailed, "", "failed"},
		"a death after the work":      {nil, died, false, ExitFailed, "died", "failed"},
		"a death after a finding":     {errSuspect, died, false, ExitFailed, "died", "failed"},
		"a finding that is not saved": {errSuspect, nil, true, ExitFailed, "no such file", ""},
		"a peer's failure, not saved": {byPeer, nil, true, ExitFailed, "no such file", ""},
	} {
		var said strings.Builder
		folder := t.TempDir()
		r := newRecorder(Options{Stdout: io.Discard, Stderr: &said, Format: format.Table, File: folder + "/record.json"}, "local", true)
		if err := r.open(); err != nil || c.unsaved && os.Remove(folder) != nil {
			t.Fatal(err)
		}
		status := r.conclude(c.err, c.leaving)
		record, _ := os.ReadFile(r.File)
		if status != c.status || !strings.Contains(said.String(), c.said) || (said.Len() == 0) != (c.said == "") ||
			(record == nil) != (c.recorded == "") || record != nil && !strings.Contains(string(record), `"status": "`+c.recorded) {
			t.Errorf("%s: status %d, message %q, record %s", name, status, &said, record)
		}
	}
}

func TestALaunchThatCannotBeJoinedFailsEvenWithABadFile(t *testing.T) {
	t.Setenv("PMI_PORT", "1")
	var said strings.Builder
	status := Main(Options{Stdout: io.Discard, Stderr: &said, Format: format.Table, File: t.TempDir() + "/absent/record.json"}, nil)
	if status != ExitFailed || !strings.Contains(said.String(), "PMI_PORT") || !strings.Contains(said.String(), "cannot write") {
		t.Errorf("status %d: %s", status, &said)
	}
}
