package control

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
)

// A message is its fields in JSON, and then its parts in binary, each section behind its length.
//
// Ranks mostly say the same as each other, or as the rest of their host. So the parts are runs of
// equal ones, and a value is spelled out only the first time: an agreement takes a few bytes
// however many ranks there are.

const (
	maxParts = 1 << 20 // as many as a job can have ranks
	maxBytes = 1 << 40
)

var errGarbled = errors.New("a garbled message")

func (m message) encode() []byte {
	fields, _ := json.Marshal(m) // nothing in a message can fail to marshal
	return appendSection(appendSection(nil, fields), encodeParts(m.Parts))
}

func readMessage(from *bufio.Reader) (m message, err error) {
	section, err := readSection(from)
	if err == nil {
		err = json.Unmarshal(section, &m)
	}
	if err == nil {
		section, err = readSection(from)
	}
	if err == nil {
		m.Parts, err = decodeParts(section)
	}
	return m, err
}

func appendSection(to, section []byte) []byte {
	return append(binary.AppendUvarint(to, uint64(len(section))), section...)
}

// readSection takes memory as the bytes come, and not on the word of the length.
func readSection(from interface {
	io.Reader
	io.ByteReader
}) ([]byte, error) {
	length, err := binary.ReadUvarint(from)
	if err != nil || length > maxBytes {
		return nil, errors.Join(errGarbled, err)
	}
	const step = 1 << 20
	var section []byte
	for done := 0; done < int(length) && err == nil; done = len(section) {
		section = append(section, make([]byte, min(int(length)-done, step))...)
		_, err = io.ReadFull(from, section[done:])
	}
	return section, err
}

// encodeParts writes the number of parts, and each run as its length and the number of its value.
// The value follows if it is new.
func encodeParts(parts [][]byte) []byte {
	encoded, numbers := binary.AppendUvarint(nil, uint64(len(parts))), map[string]int{}
	for len(parts) > 0 {
		value, length := parts[0], 1
		for length < len(parts) && bytes.Equal(parts[length], value) {
			length++
		}
		encoded, parts = binary.AppendUvarint(encoded, uint64(length)), parts[length:]
		if number, known := numbers[string(value)]; known {
			encoded = binary.AppendUvarint(encoded, uint64(number))
		} else {
			numbers[string(value)] = len(numbers) + 1
			encoded = appendSection(append(encoded, 0), value)
		}
	}
	return encoded
}

// decodeParts gives each part memory of its own, since a caller may write to one.
func decodeParts(encoded []byte) ([][]byte, error) {
	from := bytes.NewReader(encoded)
	count, err := binary.ReadUvarint(from)
	if err != nil || count > maxParts {
		return nil, errGarbled
	} else if count == 0 {
		return nil, nil
	}
	parts := make([][]byte, 0, count)
	var values [][]byte
	for len(parts) < cap(parts) {
		length, _ := binary.ReadUvarint(from) // if this fails, so does the next
		number, err := binary.ReadUvarint(from)
		if err == nil && number == 0 {
			var value []byte
			value, err = readSection(from)
			values = append(values, value)
			number = uint64(len(values))
		}
		if err != nil || number > uint64(len(values)) || length > uint64(cap(parts)-len(parts)) {
			return nil, errGarbled
		}
		size := len(values[number-1])
		for copies := bytes.Repeat(values[number-1], int(length)); length > 0; length-- {
			parts = append(parts, nil)
			if size > 0 {
				parts[len(parts)-1], copies = copies[:size:size], copies[size:]
			}
		}
	}
	return parts, nil
}
