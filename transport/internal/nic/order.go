package nic

import "github.com/ginbench/ginbench/internal/fabric"

// Where a library does not keep an order, an operation is held here until those that it must follow
// are known to have landed: by their own confirmations, or else by a probe sent after them. Held
// operations leave in order, and later ones that follow nothing go past them.

type peerState struct {
	unconfirmed uint64        // stamp of the latest put or add without Confirm
	probed      uint64        // stamp of the latest probe to be answered
	confirmed   fabric.Ticket // one past the latest operation with Confirm
}

// holdBack reports whether a new operation must wait. rest is what follows it in its batch.
func (e *endpoint) holdBack(en *entry, rest []fabric.Op) bool {
	switch e.rules.Discipline {
	case InOrder, Fenced:
		return false
	case Confirmed:
		en.confirm = en.Kind != fabric.Get
	case RMAInOrder:
		// Confirming a put that a signal is about to wait for saves the probe.
		signalFollows := len(rest) > 0 && rest[0].Kind == fabric.Add && rest[0].Order != fabric.Unordered && rest[0].Peer == en.Peer
		en.confirm = en.Kind == fabric.Add || en.Kind != fabric.Get && signalFollows
	}
	peer := &e.peers[en.Peer]
	if en.after = peer.confirmed; en.confirm {
		peer.confirmed = en.ticket + 1
	}
	if en.Order == fabric.Unordered || e.held == 0 && e.mayGo(en) {
		return false
	}
	if en.held, e.held = true, e.held+1; e.held == 1 {
		e.firstHeld = en.ticket
	}
	return true
}

// mayGo is asked of an operation before which none is held. It sends the probe if one is needed.
func (e *endpoint) mayGo(en *entry) bool {
	peer := &e.peers[en.Peer]
	confirmations, unconfirmed := e.ledger.Retired() >= en.after, peer.unconfirmed
	if en.Order == fabric.AfterPrevious {
		previous := e.entry(en.ticket - 1)
		if previous.confirm {
			return e.ledger.Closed(previous.ticket)
		}
		confirmations, unconfirmed = true, previous.stamp
	}
	keptInOrder := e.rules.Discipline == RMAInOrder && en.Kind != fabric.Add
	if unconfirmed > peer.probed && !keptInOrder && !en.probed {
		en.probed = true
		e.push(en, Command{Kind: Probe, Peer: en.Peer, Window: uint16(en.Window.Slot())})
	}
	return confirmations && en.pending == 0
}

func (e *endpoint) release() {
	for ; e.held > 0; e.firstHeld++ {
		if en := e.entry(e.firstHeld); en.held {
			if !e.mayGo(en) {
				return
			}
			en.held, e.held = false, e.held-1
			e.issue(en, 0) // the batch that it came in has gone
		}
	}
}
