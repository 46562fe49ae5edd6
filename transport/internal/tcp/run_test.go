package tcp

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/transport/fabric"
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
		{frameOf(header{frameReply, 0, 1, 4}, "fourfour"), "malformed run"},
		{frameOf(header{frameReply, 0, 1<<64 - 1, 4}, "four"), "malformed run"},
		{bytes.Repeat(early, maxRunPuts+1), "malformed run"},
	} {
		e, l, memory := receiver()
		if err := e.consume(l, c.stream); err == nil || !strings.Contains(err.Error(), c.want) || slices.Max(memory) != 0 {
			t.Errorf("%x gave %v, want %q", c.stream, err, c.want)
		}
	}
}

func TestRepliesOfAPageShareAHeader(t *testing.T) {
	const page = minRunPayload
	source, fetched := make([]byte, 4*page), make([]byte, 4*page)
	for i := range source {
		source[i] = byte(i % 251)
	}
	owner, toGetter, _ := receiver()
	getter, toOwner := &endpoint{domain: &domain{}, completions: fabric.NewCompletions(4)}, &link{inbox: inbox{buffer: make([]byte, receiveBuffer)}}
	_, _ = owner.Register(8, source)
	_, _ = getter.Register(8, fetched)
	for _, s := range []span{{8, 2 * page, page}, {8, 0, 2 * page}, {8, 3 * page, 1}, {8, 3*page + 1, page - 1}} {
		toOwner.gets.push(pendingGet{s, getter.completions.Open()})
		if err := owner.consume(toGetter, frameOf(header{frameGet, s.window, s.offset, s.length}, "")); err != nil {
			t.Fatal(err)
		}
	}
	var stream []byte
	for _, f := range toGetter.frames.all() {
		if !f.bare {
			stream = f.appendTo(stream)
		}
		stream = append(stream, f.payload...)
	}
	if headers := (len(stream) - len(source)) / headerBytes; headers != 3 {
		t.Errorf("%d headers, want one for the two long replies and one for each short one", headers)
	}
	if err := getter.consume(toOwner, stream); err != nil || !bytes.Equal(fetched, source) {
		t.Errorf("the data differs, error %v", err)
	}
	if done := getter.completions.Retire(); done != 4 {
		t.Errorf("%d gets are complete", done)
	}
}
