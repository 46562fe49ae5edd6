package fabric

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
)

// These are collectives on the job's control channel, for values that encoding/json can carry.

// Gather returns every rank's value on rank 0, and nothing on the others.
func Gather[Value any](job Job, own Value) ([]Value, error) {
	encoded, err := json.Marshal(own)
	if err != nil {
		return nil, err
	}
	parts, err := Collect(job, encoded)
	if err != nil || job.Rank() != 0 {
		return nil, err
	}
	values := make([]Value, len(parts))
	for rank, part := range parts {
		if err := json.Unmarshal(part, &values[rank]); err != nil {
			return nil, fmt.Errorf("rank %d may be another version of ginbench: %w", rank, err)
		}
	}
	return values, nil
}

// Broadcast returns rank 0's value on every rank.
func Broadcast[Value any](job Job, own Value) (root Value, err error) {
	var encoded []byte
	if job.Rank() == 0 {
		if encoded, err = json.Marshal(own); err != nil {
			return root, err
		}
	}
	parts, err := job.AllGather(encoded)
	if err == nil {
		err = json.Unmarshal(parts[0], &root)
	}
	return root, err
}

// AllReduce has rank 0 reduce the values of all ranks, and returns the result on every rank.
func AllReduce[Value, Result any](job Job, own Value, reduce func([]Value) Result) (result Result, err error) {
	values, err := Gather(job, own)
	if err != nil {
		return result, err
	}
	if job.Rank() == 0 {
		result = reduce(values)
	}
	return Broadcast(job, result)
}

// AbsentAnywhere returns, on every rank, the lowest rank's reason for lacking something, or nil if all
// have it. Unlike Agree, it keeps that apart from a failure of the exchange itself.
func AbsentAnywhere(job Job, own error) (absent, err error) {
	var reason string
	if own != nil {
		reason = own.Error()
	}
	if reason, err = AllReduce(job, reason, func(all []string) string { return cmp.Or(all...) }); reason != "" {
		absent = errors.New(reason)
	}
	return absent, err
}
