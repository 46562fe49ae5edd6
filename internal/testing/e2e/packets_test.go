package e2e_test

import (
	"encoding/binary"
	"net/netip"
	"testing"

	"golang.org/x/sys/unix"
)

// packet is a RoCE v2 packet over IPv4.
type packet struct {
	source       netip.Addr
	trafficClass int
	sourcePort   int
	opcode       byte
	bytes        int // after the base transport header
	messageBytes int // in the first packet of a write, and in the request of a read
}

// Opcodes of the InfiniBand specification.
const writeFirst, writeOnly, readRequest, fetchAdd, datagram = 6, 10, 12, 20, 100

// capture returns the packets that the guest's interfaces received during a call.
func capture(t *testing.T, during func()) (packets []packet) {
	const ipv4 = 0x0008 // ETH_P_IP in the network's byte order
	socket := must(unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, ipv4))
	defer func() { _ = unix.Close(socket) }()
	if err := unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 256<<20); err != nil {
		t.Fatal(err)
	}
	during()
	if dropped := must(unix.GetsockoptTpacketStats(socket, unix.SOL_PACKET, unix.PACKET_STATISTICS)).Drops; dropped > 0 {
		t.Fatalf("the capture lost %d packets", dropped)
	}
	for buffer := make([]byte, 1<<16); ; {
		length, err := unix.Read(socket, buffer)
		if err != nil {
			return packets
		}
		const udpAt, transportAt, payloadAt, rocePort = 20, 28, 40, 4791
		if ip := buffer[:length]; length >= payloadAt && ip[9] == unix.IPPROTO_UDP && binary.BigEndian.Uint16(ip[udpAt+2:]) == rocePort {
			p := packet{netip.AddrFrom4([4]byte(ip[12:])), int(ip[1]), int(binary.BigEndian.Uint16(ip[udpAt:])), ip[transportAt], length - payloadAt, 0}
			if p.opcode == writeFirst || p.opcode == writeOnly || p.opcode == readRequest {
				p.messageBytes = int(binary.BigEndian.Uint32(ip[payloadAt+12:]))
			}
			packets = append(packets, p)
		}
	}
}
