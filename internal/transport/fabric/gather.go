package fabric

import (
	"fmt"
	"time"
)

// GatherWhile is the job's all-gather, during which drive keeps a transport moving, so that a peer
// that still needs us is not starved. drive reports whether anything happened.
func GatherWhile(job Job, part []byte, drive func() bool) (parts [][]byte, err error) {
	DriveDuring(func() { parts, err = job.AllGather(part) }, drive)
	return parts, err
}

// Collect is an all-gather of parts that only rank 0 reads. Other ranks may get none.
func Collect(job Job, part []byte) ([][]byte, error) {
	type gatherer interface {
		Gather(part []byte) ([][]byte, error)
	}
	if job, able := job.(gatherer); able {
		return job.Gather(part)
	}
	return job.AllGather(part)
}

// CollectWhile is to Collect as GatherWhile is to an all-gather.
func CollectWhile(job Job, part []byte, drive func() bool) (parts [][]byte, err error) {
	DriveDuring(func() { parts, err = Collect(job, part) }, drive)
	return parts, err
}

// DriveDuring is the same for any call that blocks. It pauses for longer the longer nothing happens, since
// many waiting ranks would otherwise take the CPUs from the few that they wait for.
func DriveDuring(call func(), drive func() bool) {
	const shortestPause, longestPause = 200 * time.Microsecond, 5 * time.Millisecond
	done := make(chan struct{})
	go func() {
		defer close(done)
		call()
	}()
	for active := time.Now(); ; {
		pause := min(max(time.Since(active)/4, shortestPause), longestPause)
		if drive() {
			pause, active = 0, time.Now()
		}
		select {
		case <-done:
			return
		case <-time.After(pause):
		}
	}
}

// OpenEndpoint returns an endpoint that is connected to the one that every other rank opens now.
func OpenEndpoint(domain Domain, depth int, allGather func([]byte) ([][]byte, error)) (Endpoint, error) {
	var address []byte
	endpoint, err := domain.Endpoint(depth)
	if err == nil {
		address = endpoint.Address()
	}
	addresses, err := Agree(allGather, address, err)
	if err == nil {
		_, err = Agree(allGather, nil, endpoint.Connect(addresses))
	}
	if err != nil {
		if endpoint != nil {
			_ = endpoint.Close()
		}
		return nil, fmt.Errorf("open an endpoint: %w", err)
	}
	return endpoint, nil
}
