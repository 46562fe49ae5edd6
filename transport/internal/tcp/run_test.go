package tcp

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

func TestAMalformedRunIsRefused(t *testing.T) {
	early := frameOf(header{frameEarlyPut, 7, 0, 1}, "")
	for _, c := range []struct {
		stream []byte
		want   string
	}{
		{frameOf(header{frameEarlyPut, 7, 60, 5}, ""), "5 bytes at offset 60"},
		{frameOf(header{frameEarlyPut, 7, 0, 0}, ""), "malformed run"},
		{slices.Concat(early, frameOf(header{frameAdd, 7, 8, 1}, "")), "malformed run"},
		{slices.Concat(early, frameOf(header{frameReply, 0, 0, 4}, "four")), "malformed run"},
		{bytes.Repeat(early, maxRunPuts+1), "malformed run"},
	} {
		e, l, memory := receiver()
		if err := e.consume(l, c.stream); err == nil || !strings.Contains(err.Error(), c.want) || slices.Max(memory) != 0 {
			t.Errorf("%x gave %v, want %q", c.stream, err, c.want)
		}
	}
}
