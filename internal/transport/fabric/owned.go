package fabric

import (
	"errors"

	"github.com/ginbench/ginbench/internal/sys"
)

// AllocateAndRegister is Allocate for a network that needs no special memory.
func AllocateAndRegister(network Network, id WindowID, size int) (Region, error) {
	segment, err := sys.NewSegment(size)
	if err != nil {
		return nil, err
	}
	region, err := network.Register(id, segment.Bytes)
	if err != nil {
		return nil, errors.Join(err, segment.Close())
	}
	return ownedRegion{region, segment}, nil
}

type ownedRegion struct {
	Region
	segment *sys.Segment
}

func (r ownedRegion) Close() error { return errors.Join(r.Region.Close(), r.segment.Close()) }
