package cuda

import (
	"errors"
	"slices"
)

// Claim runs make, and takes what that made out of the context's hands, so that it can be freed in any
// order. release must be called before the context is closed.
func (c *Context) Claim(make func() error) (release func() error, err error) {
	mark := c.Mark()
	if err := make(); err != nil {
		return nil, errors.Join(err, c.Rewind(mark))
	}
	claimed := &Context{cleanups: slices.Clone(c.cleanups[mark:])}
	c.cleanups = c.cleanups[:mark]
	return func() error { return claimed.Rewind(0) }, nil
}
