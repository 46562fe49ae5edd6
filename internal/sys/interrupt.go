package sys

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// EndingSignals catches those that ask a process to end, unless it was started with them ignored, as under nohup.
func EndingSignals() chan os.Signal {
	signals := make(chan os.Signal, 1)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	return signals
}

// Received is the error of a process that one of those has ended.
func Received(s os.Signal) error {
	return fmt.Errorf("received %s", unix.SignalName(s.(syscall.Signal)))
}

// UntilSignalled gives a context that one of those ends, with Received as its cause. They are caught until stop is called.
func UntilSignalled() (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := EndingSignals()
	go func() {
		select {
		case s := <-signals:
			cancel(Received(s))
		case <-ctx.Done():
		}
	}()
	return ctx, func() {
		signal.Stop(signals)
		cancel(nil)
	}
}
