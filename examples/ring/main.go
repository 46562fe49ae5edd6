// Ring has each rank put a greeting into the next rank's window. Run it alone, or under mpirun or srun.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/launch"
	"github.com/ginbench/ginbench/transport"
)

func main() {
	job, err := launch.Find()
	if errors.Is(err, launch.ErrNoLauncher) {
		status, err := launch.Spawn(3) // which runs this program again, as three ranks
		if err != nil {
			log.Print(err)
		}
		os.Exit(status)
	} else if err != nil {
		log.Fatal(err)
	}
	if err = job.Join(context.Background(), 30*time.Second); err == nil {
		err = greet(job)
	}
	if err != nil {
		if err = job.Abort(err); !errors.Is(err, launch.ErrReportedByPeer) {
			log.Print(err)
		}
	}
	if job.Close() != nil {
		os.Exit(1)
	}
}

func greet(job *launch.Job) error {
	domain, err := transport.Open(job, transport.Options{})
	if err != nil {
		return err
	}
	comm, err := gin.Open(domain, gin.Config{Signals: 1, Yield: true})
	if err != nil {
		return err
	}
	const length = 32
	window, err := comm.Allocate(2 * length) // what we send, and what we receive
	if err != nil {
		return err
	}
	copy(window.Bytes(), fmt.Sprintf("%-*s", length, fmt.Sprint("hello from rank ", comm.Rank())))

	channel := comm.Context(0)
	arrived := channel.SignalAt(0)
	put := gin.Op{Peer: (comm.Rank() + 1) % comm.Size(), Local: window.At(0), Remote: window.At(length), Bytes: length, Signal: gin.Inc(arrived)}
	if err := channel.Put(&put); err != nil {
		return err
	}
	if err := channel.WaitSignal(arrived, 1); err != nil {
		return err
	}
	fmt.Printf("rank %d got: %s\n", comm.Rank(), window.Bytes()[length:])
	return errors.Join(comm.Close(), domain.Close())
}
