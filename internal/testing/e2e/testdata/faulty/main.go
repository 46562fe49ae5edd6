// Command faulty is a user's benchmark that goes wrong in the way that FAULT names.
package main

import (
	"errors"
	"flag"
	"os"
	"time"

	"github.com/ginbench/ginbench/bench"
)

func main() {
	fault := os.Getenv("FAULT")
	flag.String("note", "=1+1", "any text")
	if fault == "flag" {
		flag.Int("n", 0, "")
	}
	run := func(b *bench.B) error {
		second := b.Comm.Rank() == 1
		for fault != "no_loop" && b.Loop() {
			switch {
			case fault == "panic" && second:
				_ = b.Window.Bytes()[1<<40]
			case fault == "error" && second:
				return errors.New("out of luck")
			case fault == "hang" && second, fault == "all_hang":
				time.Sleep(time.Hour)
			case fault == "break" && second:
				return nil
			}
			if err := b.Context.Barrier(); err != nil {
				return err
			}
		}
		return nil
	}
	bench.Main(bench.Benchmark{Name: "<b>\x1b[2J", Flags: flag.CommandLine, Cases: func(bench.Job) ([]bench.Case, error) {
		c := bench.Case{Variant: "@one\n", Bytes: 8, WindowBytes: 8, Run: run}
		switch fault {
		case "cases":
			panic("no cases today")
		case "differ":
			c.Bytes = os.Getpid()
		case "twice":
			return []bench.Case{c, c}, nil
		case "wrong":
			c.Check = func(b *bench.B) error { return b.Expect(0, 8, 0, 0) }
		}
		return []bench.Case{c}, nil
	}})
}
