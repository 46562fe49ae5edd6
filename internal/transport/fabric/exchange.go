package fabric

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/sys/failure"
	"github.com/ginbench/ginbench/results"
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

// Agree is an all-gather after a step that may have failed on some ranks. It returns every rank's
// part if none failed, and otherwise an error of the same kind on all of them.
func Agree(allGather func([]byte) ([][]byte, error), part []byte, own error) ([][]byte, error) {
	// A part starts with the kind of its failure, which is empty for none, and a zero.
	var kind results.FailureKind
	own = sys.ExplainDescriptors(own)
	if own != nil {
		kind, part = failure.Of(own).Kind, []byte(own.Error())
	}
	parts, err := allGather(slices.Concat([]byte(kind), []byte{0}, part))
	if err != nil || own != nil {
		return nil, errors.Join(own, err)
	}
	for rank, theirs := range parts {
		kind, rest, tagged := bytes.Cut(theirs, []byte{0})
		if len(kind) > 0 || !tagged {
			return nil, failure.Mark(results.FailureKind(kind), sys.Explained{Err: fmt.Errorf("on rank %d: %s", rank, rest)})
		}
		parts[rank] = rest
	}
	return parts, nil
}
