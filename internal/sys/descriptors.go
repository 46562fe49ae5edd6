package sys

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

const descriptorRemedy = "raise it with ulimit -n"

// spareDescriptors covers a listener, a segment, a record and whatever is open for a moment.
const spareDescriptors = 8

func descriptorLimit() uint64 {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // fails only for an unknown resource
	return limit.Cur
}

// CheckDescriptors fails if this process cannot open so many more, and a few besides.
func CheckDescriptors(more int) error {
	open, _ := os.ReadDir("/proc/self/fd")
	if needed, limit := uint64(len(open)+more+spareDescriptors), descriptorLimit(); needed > limit {
		return fmt.Errorf("%d file descriptors are needed, but the limit is %d; %s", needed, limit, descriptorRemedy)
	}
	return nil
}

// OutOfDescriptors goes by the text, which is all that a library's error keeps of its cause.
func OutOfDescriptors(err error) bool {
	return err != nil && strings.Contains(strings.ToLower(err.Error()), unix.EMFILE.Error())
}

// Explained is an error to which ExplainDescriptors has nothing to add, such as another rank's.
type Explained struct{ Err error }

func (e Explained) Error() string { return e.Err.Error() }
func (e Explained) Unwrap() error { return e.Err }

// ExplainDescriptors adds the limit and the remedy to an error of having reached it, once.
func ExplainDescriptors(err error) error {
	switch {
	case !OutOfDescriptors(err), errors.As(err, &Explained{}):
		return err
	case strings.Contains(err.Error(), unix.ENFILE.Error()):
		return err // the whole system's limit, which ulimit does not raise
	}
	return Explained{fmt.Errorf("%w: the limit is %d file descriptors; %s", err, descriptorLimit(), descriptorRemedy)}
}
