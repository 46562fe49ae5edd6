package tcp

import (
	"encoding/binary"

	"github.com/ginbench/ginbench/internal/transport/fabric"
)

// A frame is a header, and for a put or a reply that many bytes of payload. The header holds the
// kind, the window, the offset and the length or amount, in 4, 4, 8 and 8 bytes, little-endian. Padding
// follows, so that payloads stay aligned in the socket's pages, where the kernel copies them a tenth faster.
const headerBytes = 32

type frameKind uint32

const (
	framePut frameKind = iota + 1
	frameAdd
	frameGet
	// To the oldest get that has had none. Its offset is how many more it answers, whose payloads follow its own.
	frameReply
	// A put whose payload comes later: after the header of the next framePut, in order, and before that one's own.
	frameEarlyPut
)

type header struct {
	kind   frameKind
	window fabric.WindowID
	offset uint64
	amount uint64
}

func (h *header) appendTo(buffer []byte) []byte {
	buffer = binary.LittleEndian.AppendUint64(buffer, uint64(h.kind)|uint64(h.window)<<32)
	buffer = binary.LittleEndian.AppendUint64(buffer, h.offset)
	buffer = binary.LittleEndian.AppendUint64(buffer, h.amount)
	return binary.LittleEndian.AppendUint64(buffer, 0)
}

func parseHeader(bytes []byte) header {
	order := binary.LittleEndian
	return header{frameKind(order.Uint32(bytes)), fabric.WindowID(order.Uint32(bytes[4:])), order.Uint64(bytes[8:]), order.Uint64(bytes[16:])}
}

func (h *header) payloadBytes() uint64 {
	if h.kind == framePut || h.kind == frameReply {
		return h.amount
	}
	return 0
}
