package cuda

import "errors"

// Event is a point in the stream, at which the GPU notes the time.
type Event handle

// NewEvent makes one.
func (c *Context) NewEvent() (Event, error) {
	var event handle
	err := c.make("cuEventCreate", func() result { return api.createEvent(&event, 0) }, func() result { return api.destroyEvent(event) })
	return Event(event), err
}

// Record puts an event on the stream.
func (c *Context) Record(event Event) error {
	return c.call("cuEventRecord", func() result { return api.recordEvent(handle(event), c.stream) })
}

// NsBetween is the time from one event to another, once the stream has passed both.
func (c *Context) NsBetween(start, end Event) (float64, error) {
	var milliseconds float32
	err := c.call("cuEventElapsedTime", func() result { return api.elapsed(&milliseconds, handle(start), handle(end)) })
	return float64(milliseconds) * 1e6, err
}

// Between puts an event before and after what launch starts.
func (c *Context) Between(launch func() error) error {
	err := c.Record(c.start)
	if err == nil {
		err = launch()
	}
	return errors.Join(err, c.Record(c.end))
}

// ElapsedNs is the time between those events, once the stream is idle.
func (c *Context) ElapsedNs() (float64, error) { return c.NsBetween(c.start, c.end) }
