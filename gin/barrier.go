package gin

// Barrier returns once every rank has called it on this context. By then the puts and signals that
// any rank sent to this one on the context before its call have landed, and all gets are complete.
// Whatever the sharing mode, one goroutine calls it at a time.
func (c *Context) Barrier() error {
	if err := c.settle(); err != nil {
		return err
	}
	// Dissemination: after step k a rank has heard, directly or not, from the 2^(k+1) before it.
	comm := c.comm
	c.barriers++
	for step := range comm.barrierSteps() {
		word := c.controlWord(comm.config.Signals + step)
		op := Op{Peer: (comm.rank + 1<<step) % comm.size, Signal: Inc(word), Flags: ofBarrier}
		if step == 0 {
			op.Flags |= Strong
		}
		if err := c.Signal(&op); err != nil {
			return err
		}
		if err := c.WaitSignal(word, c.barriers); err != nil {
			return err
		}
	}
	return c.Flush()
}

// settle makes sure of what was sent to peers that the barrier's first, strong signal will not
// reach: an ordered get returns only after everything before it has landed.
func (c *Context) settle() error {
	if c.queue == nil {
		return nil
	}
	comm := c.comm
	spare := c.controlWord(comm.config.Signals + comm.barrierSteps())
	landing := Address{spare.window, spare.offset + wordSpacing/2}
	for peer := range comm.size {
		vouchedFor := peer == (comm.rank+1)%comm.size && peer != comm.rank
		if c.queue.takeWritten(peer) && !vouchedFor {
			if err := c.Get(&Op{Peer: peer, Remote: spare, Local: landing, Bytes: 8, Flags: Ordered}); err != nil {
				return err
			}
		}
	}
	return c.Flush()
}

func (q *queue) takeWritten(peer int) bool {
	q.lock()
	defer q.unlock()
	written := q.written[peer]
	q.written[peer] = false
	return written
}
