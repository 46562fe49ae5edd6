// Package failure gives errors the kinds of [results.Failure], so that nothing has to read a message to know what happened.
package failure

import (
	"errors"
	"fmt"

	"github.com/ginbench/ginbench/results"
)

// Described is an error that knows its kind.
type Described interface {
	error
	Describe() results.Failure
}

type marked struct {
	error
	kind results.FailureKind
}

func (m marked) Unwrap() error             { return m.error }
func (m marked) Describe() results.Failure { return results.Failure{Kind: m.kind} }

// Mark gives an error a kind, and leaves its message as it is. It returns nil for nil.
func Mark(kind results.FailureKind, err error) error {
	if err == nil {
		return nil
	}
	return marked{err, kind}
}

// WrongDataf formats the error of a check of payloads, guards, counters or signals.
func WrongDataf(format string, args ...any) error {
	return Mark(results.FailureWrongData, fmt.Errorf(format, args...))
}

// Of describes an error that is not nil.
func Of(err error) results.Failure {
	var described Described
	if errors.As(err, &described) {
		return described.Describe()
	}
	return results.Failure{Kind: results.FailureOther}
}
