package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"time"

	"github.com/ginbench/ginbench/internal/results/compare"
	"github.com/ginbench/ginbench/internal/results/ingest"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/store"
	"github.com/ginbench/ginbench/internal/run"
	"github.com/ginbench/ginbench/results"
)

// takeTurns runs two commands in the order A B, B A, A B..., so that neither gains by coming first, or by
// a machine that drifts. It stops at the first that fails.
func (c *compareTool) takeTurns(in *invocation, commands ...string) (base, fresh []*series.Launch, err error) {
	if c.limits != "" { // a mistake there should not wait for the runs
		if _, err := compare.ReadLimits(c.limits); err != nil {
			return nil, nil, usage(err)
		}
	}
	var into *store.Store
	if c.folder != "" {
		if into, err = store.Open(c.folder); err != nil {
			return nil, nil, usage(err)
		}
	}
	var launches [2][]*series.Launch
	for turn := range 2 * c.turns {
		side := (turn + 1) / 2 % 2
		name := fmt.Sprintf("turn %d of %s", turn/2+1, []string{"BASE", "NEW"}[side])
		if run.IsTerminal(in.stderr) {
			_, _ = fmt.Fprintf(in.stderr, "%s\033[K\r", name)
		}
		records, failure := recordsFrom(name, commands[side], in.stderr)
		for i := range records {
			record := &records[i]
			if record.Labels["side"] = []string{"base", "new"}[side]; into != nil {
				if _, err := into.Add(record); err != nil {
					return nil, nil, errors.Join(failure, err)
				}
			}
			delete(record.Labels, "side") // which is no difference worth listing
			launches[side] = append(launches[side], series.Digest(record, name))
		}
		if failure != nil {
			return nil, nil, failure
		}
	}
	for side := 0; side < 2 && c.only.Regexp != nil; side++ {
		launches[side] = store.KeepRows(launches[side], c.only.Regexp)
	}
	return launches[0], launches[1], nil
}

// recordsFrom shows what the command said on standard error only if it fails.
func recordsFrom(name, line string, stderr io.Writer) ([]results.Record, error) {
	var printed, said bytes.Buffer
	command := exec.Command("sh", "-c", line)
	command.Stdout, command.Stderr = &printed, &said
	started := time.Now().UTC()
	failure := command.Run()
	records, unread := ingest.Read(name, &printed)
	for i := range records {
		if records[i].Started.IsZero() { // which also tells apart two runs with the same figures
			records[i].Started = started
		}
	}
	switch {
	case failure != nil:
		_, _ = said.WriteTo(stderr)
		return records, fmt.Errorf("%s failed: %w", name, failure)
	case errors.Is(unread, ingest.ErrUnrecognized):
		return nil, usagef("%w; for ginbench itself, add --format json", unread)
	case unread != nil:
		return nil, usage(unread)
	}
	return records, nil
}
