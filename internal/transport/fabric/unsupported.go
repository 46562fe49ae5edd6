package fabric

import (
	"errors"
	"fmt"
	"slices"
)

// Unsupported is an error that wraps errors.ErrUnsupported, and says only why.
func Unsupported(format string, args ...any) error { return unsupported(fmt.Sprintf(format, args...)) }

type unsupported string

func (u unsupported) Error() string { return string(u) }
func (unsupported) Unwrap() error   { return errors.ErrUnsupported }

// IsUnsupported reports whether an error says only that something is not supported. errors.Is would also
// match a failure that was joined to such an error, and a system call's ENOSYS or EOPNOTSUPP.
func IsUnsupported(err error) bool {
	return Only(err, func(cause error) bool { return cause == errors.ErrUnsupported }) //nolint:errorlint // it is unwrapped
}

// Only reports whether every cause at the root of an error matches.
func Only(err error, matches func(cause error) bool) bool {
	switch err := err.(type) { //nolint:errorlint // this is the unwrapping
	case interface{ Unwrap() []error }:
		return !slices.ContainsFunc(err.Unwrap(), func(part error) bool { return !Only(part, matches) })
	case interface{ Unwrap() error }:
		return Only(err.Unwrap(), matches)
	}
	return err != nil && matches(err)
}
