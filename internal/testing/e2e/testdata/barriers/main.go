// Command barriers passes barriers among four ranks until the job fails.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/launch"
	"github.com/ginbench/ginbench/transport"
)

func main() {
	job, err := launch.Find()
	if errors.Is(err, launch.ErrNoLauncher) {
		status, _ := launch.Spawn(4)
		os.Exit(status)
	}
	if err == nil {
		err = job.Abort(work(job))
	}
	if !errors.Is(err, launch.ErrReportedByPeer) {
		fmt.Fprintln(os.Stderr, "barriers:", err)
	}
	if job != nil {
		_ = job.Close()
	}
	os.Exit(1)
}

func work(job *launch.Job) error {
	if err := job.Join(context.Background(), 2*time.Second); err != nil {
		return err
	}
	domain, err := transport.Open(job, transport.Options{})
	if err != nil {
		return err
	}
	comm, err := gin.Open(domain, gin.Config{Yield: true})
	if err != nil {
		return err
	}
	fmt.Printf("# rank %d  host %s  pid %d  transport %s\n", job.Rank(), job.Host(job.Rank()), os.Getpid(), domain.Describe().Name)
	for err == nil {
		err = errors.Join(comm.Context(0).Barrier(), job.Err())
	}
	return err
}
