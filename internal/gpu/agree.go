package gpu

import (
	"cmp"
	"encoding/json"

	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// Share gives every rank each rank's value, or an error on all if any had one.
func Share[Value any](job fabric.Job, own Value, failure error) ([]Value, error) {
	encoded, err := json.Marshal(own)
	parts, err := fabric.Agree(job.AllGather, encoded, cmp.Or(failure, err))
	values := make([]Value, len(parts))
	for rank, part := range parts {
		err = cmp.Or(err, json.Unmarshal(part, &values[rank]))
	}
	return values, err
}

// Agree gives every rank an error if any had one.
func Agree(job fabric.Job, failure error) error {
	_, err := fabric.Agree(job.AllGather, nil, failure)
	return err
}

// InTurn stops at the first error.
func InTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
