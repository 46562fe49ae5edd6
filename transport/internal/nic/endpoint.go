package nic

import (
	"errors"
	"fmt"

	"github.com/ginbench/ginbench/internal/fabric"
)

type endpoint struct {
	job    fabric.Job
	name   string
	port   Port
	rules  Rules
	closed bool

	ledger     fabric.Ledger
	entries    []entry // by the ledger's slot
	peers      []peerState
	unreported int

	commands  []Command // from commands[submitted] on, what the port has not taken yet
	submitted int
	stamp     uint64 // counts the commands made
	tags      []uint32

	held      int // operations waiting for others to land
	firstHeld fabric.Ticket
}

// entry is an operation that has been accepted.
type entry struct {
	fabric.Op
	ticket  fabric.Ticket
	pending int    // commands
	stamp   uint64 // of its latest command

	// For the disciplines in which this package keeps the order itself:
	confirm      bool
	held, probed bool
	after        fabric.Ticket // every confirmed operation to the peer before it is below this
}

func (d *domain) Endpoint(depth int) (fabric.Endpoint, error) {
	e := &endpoint{job: d.job, name: d.Traits().Name, rules: d.Rules(), ledger: fabric.NewLedger(depth),
		peers: make([]peerState, d.job.Size()), commands: make([]Command, 0, 2*depth+2), tags: make([]uint32, 64)}
	e.entries = make([]entry, e.ledger.Slots())
	var err error
	if e.port, err = d.NewPort(depth); err != nil {
		return nil, e.blame(err)
	}
	d.endpoints = append(d.endpoints, e)
	return e, nil
}

func (e *endpoint) Address() []byte                  { return e.port.Address() }
func (e *endpoint) Locate(peer int) string           { return e.port.Locate(peer) }
func (e *endpoint) Connect(addresses [][]byte) error { return e.blame(e.port.Connect(addresses)) }

func (e *endpoint) Close() error {
	e.closed = true
	e.port.Close()
	return nil
}

func (e *endpoint) blame(err error) error {
	if err == nil {
		return nil
	}
	var ofPeer *PeerError
	if errors.As(err, &ofPeer) && ofPeer.Peer >= 0 {
		return fmt.Errorf("%s: %s: %w", e.name, fabric.Peer(e.job, ofPeer.Peer, e.Locate(ofPeer.Peer)), err)
	}
	return fmt.Errorf("%s: %w", e.name, err)
}

func (e *endpoint) entry(t fabric.Ticket) *entry { return &e.entries[e.ledger.Slot(t)] }

func (e *endpoint) Post(ops []fabric.Op) (int, error) {
	for i := range ops {
		ticket := e.ledger.Open()
		en := e.entry(ticket)
		*en = entry{Op: ops[i], ticket: ticket}
		if !e.holdBack(en, ops[i+1:]) {
			e.issue(en, More)
		}
	}
	err := e.submit()
	if e.held > 0 && err == nil { // a probe may have been answered on the spot
		err = e.drive()
	}
	return len(ops), e.blame(err)
}

// issue makes the commands of an operation. Only one that is whole may carry More to its end.
func (e *endpoint) issue(en *entry, more Flags) {
	if en.Bytes == 0 { // some providers neither send nor complete an empty transfer
		e.ledger.Close(en.ticket)
		return
	}
	command := Command{Kind: en.Kind, Flags: More, Window: uint16(en.Window.Slot()), LocalWindow: uint16(en.LocalWindow.Slot()),
		Peer: en.Peer, Offset: uint64(en.Offset), LocalOffset: uint64(en.LocalOffset), Value: en.Value}
	if en.confirm {
		command.Flags |= Confirm
	}
	if en.Order != fabric.Unordered && e.rules.Discipline == Fenced {
		command.Flags |= Fence
	}
	left := en.Bytes
	for ; left > e.rules.MaxBytes; left, more = left-e.rules.MaxBytes, 0 {
		command.Bytes = uint64(e.rules.MaxBytes)
		e.push(en, command)
		command.Offset, command.LocalOffset = command.Offset+command.Bytes, command.LocalOffset+command.Bytes
	}
	command.Bytes, command.Flags = uint64(left), command.Flags&^More|more
	e.push(en, command)
	if !en.confirm && en.Kind != fabric.Get {
		e.peers[en.Peer].unconfirmed = en.stamp
	}
}

func (e *endpoint) push(en *entry, command Command) {
	if len(e.commands) == cap(e.commands) && e.submitted > 0 {
		e.commands, e.submitted = e.commands[:copy(e.commands, e.commands[e.submitted:])], 0
	}
	// A library may keep a batch for each peer, so one must end before the next peer's begins.
	if last := len(e.commands) - 1; last >= 0 && e.commands[last].Peer != command.Peer {
		e.commands[last].Flags &^= More
	}
	e.stamp++
	command.Tag, en.stamp = uint32(e.ledger.Slot(en.ticket)), e.stamp
	en.pending++
	e.commands = append(e.commands, command)
}

// submit rings the doorbell with the last command that it offers.
func (e *endpoint) submit() error {
	if len(e.commands) == 0 {
		return nil
	}
	e.commands[len(e.commands)-1].Flags &^= More
	taken, err := e.port.Submit(e.commands[e.submitted:])
	if e.submitted += taken; e.submitted == len(e.commands) {
		e.commands, e.submitted = e.commands[:0], 0
	}
	return err
}

// drive takes in completions and sends what was waiting for them, or for room.
func (e *endpoint) drive() error {
	count, err := e.port.Reap(e.tags)
	if err != nil {
		return err
	}
	for _, tag := range e.tags[:count] {
		en := &e.entries[tag]
		if en.pending--; en.held {
			e.peers[en.Peer].probed = en.stamp
		} else if en.pending == 0 {
			e.ledger.Close(en.ticket)
		}
	}
	e.unreported += e.ledger.Retire()
	e.release() // which may close tickets, for the next call to retire
	return e.submit()
}

func (e *endpoint) Poll() (fabric.Progress, error) {
	err := e.drive()
	progress := fabric.Progress{Completed: e.unreported, Moved: e.unreported > 0}
	e.unreported = 0
	return progress, e.blame(err)
}
