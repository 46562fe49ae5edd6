package tcp

import "github.com/ginbench/ginbench/internal/transport/fabric"

type Endpoint = endpoint

const HeaderBytes = headerBytes

var Transmit = &transmit

func FirstEndpoint(d fabric.Domain) *Endpoint { return d.(*domain).endpoints[0] }

func (e *endpoint) Socket(peer int) int { return e.byPeer[peer].fd }
func (e *endpoint) Connections() int    { return len(e.open) }

func PutHeader(window fabric.WindowID, bytes uint64) []byte {
	return (&header{framePut, window, 0, bytes}).appendTo(nil)
}
