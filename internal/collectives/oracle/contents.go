package oracle

import (
	"bytes"
	"fmt"
)

// segment is some bytes, of which write gives any part.
type segment struct {
	bytes int
	write func(into []byte, at int)
}

// Contents is what a buffer holds. It is handed out in parts, so that no second buffer is needed.
type Contents struct {
	problem  Problem
	segments []segment
}

// Bytes is the size of the buffer.
func (c Contents) Bytes() (total int) {
	for _, s := range c.segments {
		total += s.bytes
	}
	return total
}

// Write gives the part that starts at an offset.
func (c Contents) Write(into []byte, at int) {
	for _, s := range c.segments {
		if length := min(s.bytes-at, len(into)); length > 0 {
			s.write(into[:length], at)
			into = into[length:]
		}
		at = max(at-s.bytes, 0)
	}
}

// Findings collects what is wrong in a buffer. Its zero value means nothing.
type Findings struct {
	Wrong int // elements
	first string
}

// Compare checks the part of a buffer that starts at an offset against the same part from Write.
func (c Contents) Compare(actual, expected []byte, at int, findings *Findings) {
	if bytes.Equal(actual, expected) {
		return
	}
	f := formats[c.problem.Type]
	for i := 0; i < len(actual); i += f.bytes {
		wanted, found := f.read(expected[i:]), f.read(actual[i:])
		if max(wanted, found)-min(wanted, found) <= uint64(c.problem.Slack) {
			continue
		}
		findings.Wrong++
		if findings.Wrong > 1 {
			continue
		}
		values := fmt.Sprintf("expected %#x, actual %#x", wanted, found)
		if c.problem.reduces() {
			values = fmt.Sprintf("expected %s, actual %s", f.text(wanted), f.text(found))
		}
		findings.first = fmt.Sprintf("offset %d (element %d): %s", at+i, (at+i)/f.bytes, values)
	}
}

// Err is nil if nothing was wrong.
func (f Findings) Err(buffer string) error {
	if f.Wrong == 0 {
		return nil
	}
	return fmt.Errorf("wrong data in the %s at %s (wrong elements: %d)", buffer, f.first, f.Wrong)
}
