package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"syscall"
	"time"

	"github.com/ginbench/ginbench/internal/results/ingest"
	"github.com/ginbench/ginbench/internal/run"
	"github.com/ginbench/ginbench/results"
)

// maxPrinted is the most that one launch of --turns may print on either stream.
const maxPrinted = 64 << 20

var errPrintsTooMuch = fmt.Errorf("it printed more than the limit of %d MiB", maxPrinted>>20)

// printed keeps a stream of a command, and stops the command at the limit.
type printed struct {
	text bytes.Buffer
	stop context.CancelCauseFunc
}

func (p *printed) Write(data []byte) (int, error) {
	if p.text.Len()+len(data) > maxPrinted {
		p.stop(errPrintsTooMuch)
		return 0, errPrintsTooMuch
	}
	return p.text.Write(data)
}

// recordsFrom shows what the command said on standard error only if it fails.
func recordsFrom(ctx context.Context, name, line string, stderr io.Writer) ([]results.Record, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	out, said := &printed{stop: stop}, &printed{stop: stop}
	command := exec.CommandContext(ctx, "sh", "-c", line)
	command.Stdout, command.Stderr = out, said
	// Signals go to the whole group, since the shell would leave its children running.
	command.SysProcAttr, command.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, 5*time.Second
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGTERM) }
	failure := command.Run()
	if command.Process != nil && (ctx.Err() != nil || errors.Is(failure, exec.ErrWaitDelay)) {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL) // which fails if none is left
	}
	if errors.Is(context.Cause(ctx), errPrintsTooMuch) {
		return nil, usagef("%s was stopped: %w", name, errPrintsTooMuch)
	}
	records, unread := ingest.Read(name, &out.text)
	// A launch of pairs that cannot tell has its figures all the same.
	measured := unread == nil && command.ProcessState.ExitCode() == run.ExitCannotTell
	switch {
	case ctx.Err() != nil:
		return records, fmt.Errorf("%s was stopped: %w", name, context.Cause(ctx))
	case failure != nil && !measured:
		_, _ = said.text.WriteTo(stderr)
		return records, fmt.Errorf("%s failed: %w", name, failure)
	case errors.Is(unread, ingest.ErrUnrecognized):
		return nil, usagef("%w; for ginbench itself, add --format json", unread)
	case unread != nil:
		return nil, usage(unread)
	}
	return records, nil
}
