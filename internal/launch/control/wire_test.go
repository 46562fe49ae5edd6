package control

import (
	"bufio"
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func read(encoded []byte) (message, error) {
	return readMessage(bufio.NewReader(bytes.NewReader(encoded)))
}

func TestPartsSurviveTheWireAndShareNoMemory(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	values := [][]byte{nil, {0}, []byte("a"), []byte("longer"), make([]byte, 300)}
	for range 200 {
		parts := make([][]byte, random.IntN(20))
		for i := range parts {
			parts[i] = values[random.IntN(len(values))]
		}
		encoded := message{Kind: allGather, Parts: parts}.encode()
		m, err := read(encoded)
		if err != nil || m.Kind != allGather || len(m.Parts) != len(parts) {
			t.Fatalf("got %v, %v for %v", m, err, parts)
		}
		for i, part := range m.Parts {
			if !bytes.Equal(part, parts[i]) {
				t.Fatalf("part %d is %v, want %v", i, part, parts[i])
			}
			clear(append(part, 0xff))
			clear(part)
		}
		if _, err := read(encoded[:random.IntN(len(encoded))]); err == nil {
			t.Fatal("a message that was cut short passed for whole")
		}
	}
}

func TestALargePartSurvivesTheWire(t *testing.T) {
	part := bytes.Repeat([]byte("odd"), 1<<20)
	if m, err := read(message{Parts: [][]byte{part}}.encode()); err != nil || !bytes.Equal(m.Parts[0], part) {
		t.Errorf("it did not: %v", err)
	}
}

func TestAnAgreementDoesNotGrowWithTheJob(t *testing.T) {
	if size := len(message{Kind: allGather, Parts: slices.Repeat([][]byte{{0}}, maxParts)}.encode()); size > 40 {
		t.Errorf("it takes %d bytes", size)
	}
}
