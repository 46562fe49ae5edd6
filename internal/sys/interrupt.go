package sys

import (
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
