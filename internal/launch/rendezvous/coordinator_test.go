package rendezvous

import (
	"io"
	"testing"
)

func TestANodeThatHasLeftIsNotCalledMissing(t *testing.T) {
	c := NewCoordinator(Hello{Nodes: 3})
	first, second := &node{channel: &Channel{to: io.Discard}}, &node{channel: &Channel{to: io.Discard}}
	for _, e := range []event{
		{from: first, message: Message{Hello: &Hello{Node: 0, Nodes: 3}}},
		{from: second, message: Message{Hello: &Hello{Node: 1, Nodes: 3}}},
		{from: second, gone: true},
	} {
		if _, err := c.handle(e); err != nil {
			t.Fatal(err)
		}
	}
	if got, want := c.missing(), "2 of 3 nodes have joined; missing: node 2; left again: node 1"; got != want {
		t.Errorf("it says %q, want %q", got, want)
	}
}
