package fabric

import (
	"fmt"
	"time"
)

// GatherWhile is the job's all-gather, during which drive keeps a transport moving, so that a peer
// that still needs us is not starved. drive reports whether anything happened.
func GatherWhile(job Job, part []byte, drive func() bool) (parts [][]byte, err error) {
	err = While(func() (err error) {
		parts, err = job.AllGather(part)
		return err
	}, drive)
	return parts, err
}

// While is the same for any call that blocks.
func While(call func() error, drive func() bool) error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	for {
		pause := 200 * time.Microsecond
		if drive() {
			pause = 0
		}
		select {
		case err := <-done:
			return err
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
