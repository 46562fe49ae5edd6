//go:build ofi && cgo

package ofi

// #include "ofi.h"
import "C"

import (
	"fmt"
	"strings"

	"github.com/ginbench/ginbench/transport/internal/nic"
)

// A provider that orders data only in messages shorter than this is treated as ordering none.
const minOrderedBytes = 64 << 10

const noLimit = 1 << 62

// need is what a provider must report.
type need struct{ caps, order, opFlags C.uint64_t }

const rmaOrder = C.FI_ORDER_RMA_WAW | C.FI_ORDER_RMA_RAW

// orderings are tried in turn. The ordered sizes cover RMA and atomics together, so rxm, whose atomics are
// in software, reports none. What holds among RMA operations and messages shows when atomics are not asked for.
var orderings = []struct {
	nic.Ordering
	need
	withoutAtomics C.uint64_t // order to ask for in a second query
	layer          string     // that the provider must have
}{
	{nic.InOrder, need{C.FI_ATOMIC, C.FI_ORDER_WAW | C.FI_ORDER_RAW, 0}, 0, ""},
	{nic.WritesInOrder, need{C.FI_ATOMIC, C.FI_ORDER_WAW, C.FI_DELIVERY_COMPLETE}, 0, ""},
	{nic.Fenced, need{C.FI_ATOMIC | C.FI_FENCE, 0, 0}, 0, ""},
	// rxm sends an atomic as a message, on the connection that carries the writes.
	{nic.AddsInOrder, need{C.FI_ATOMIC, rmaOrder, C.FI_DELIVERY_COMPLETE}, rmaOrder | C.FI_ORDER_SAW | C.FI_ORDER_SAS, ";ofi_rxm"},
	{nic.RMAInOrder, need{C.FI_ATOMIC, rmaOrder, C.FI_DELIVERY_COMPLETE}, rmaOrder, ""},
	{nic.Confirmed, need{C.FI_ATOMIC, 0, C.FI_DELIVERY_COMPLETE}, 0, ""},
}

// ask takes the provider's word only for what it reports, and gives the longest message whose data it keeps in that order.
func (c *catalog) ask(like offer, n need) (o offer, limit int, ok bool) {
	offers := c.query(like, n.caps, n.order, n.opFlags)
	if len(offers) == 0 || offers[0].info.tx_attr.msg_order&n.order != n.order || offers[0].info.caps&n.caps != n.caps {
		return offer{}, 0, false
	}
	o, limit = offers[0], noLimit
	if n.order&(C.FI_ORDER_WAW|C.FI_ORDER_RMA_WAW) != 0 {
		limit = int(min(o.info.ep_attr.max_order_waw_size, noLimit)) - 1
	}
	if n.order&(C.FI_ORDER_RAW|C.FI_ORDER_RMA_RAW) != 0 {
		limit = min(limit, int(min(o.info.ep_attr.max_order_raw_size, noLimit))-1)
	}
	return o, limit, true
}

// negotiate asks the provider for ever less.
func (c *catalog) negotiate(like offer, cheapest nic.Ordering) (offer, nic.Rules, error) {
	for _, candidate := range orderings {
		if candidate.Ordering < cheapest || !strings.HasSuffix(like.provider(), candidate.layer) {
			continue
		}
		o, limit, ok := c.ask(like, candidate.need)
		if ok && candidate.withoutAtomics != 0 {
			_, limit, ok = c.ask(like, need{order: candidate.withoutAtomics})
		}
		if ok && limit >= minOrderedBytes-1 {
			return o, nic.Rules{Ordering: candidate.Ordering, MaxBytes: min(limit, int(min(o.info.ep_attr.max_msg_size, noLimit)))}, nil
		}
	}
	return offer{}, nic.Rules{}, fmt.Errorf("provider %s neither keeps order nor confirms delivery, so a signal could overtake its put", like.provider())
}
