package series

import (
	"cmp"
	"strings"
	"time"

	"github.com/ginbench/ginbench/internal/results/schema"
)

// Names says how a sentence names curves and launches. The zero value names them in full.
type Names struct {
	Shared schema.Variant // options that go without saying
	ByTime bool           // names a stored launch by its time, since its file is named for a hash
}

// ShortNames leaves out the options that all rows of the launches share.
func ShortNames(launches []*Launch) Names {
	n := Names{ByTime: true}
	for i, key := range Gather(launches, nil).Keys {
		if i == 0 {
			n.Shared = key.Variant
		}
		n.Shared = n.Shared.Common(key.Variant)
	}
	return n
}

// Curve names a curve. One that lacks some of the shared options keeps its whole name.
func (n Names) Curve(c Curve) string {
	if c.Variant.Common(n.Shared) == n.Shared {
		c.Variant = c.Variant.Without(n.Shared)
	}
	return c.String()
}

// Key names a row.
func (n Names) Key(k Key) string { return n.Curve(k.Curve) + ", " + k.SizeWithUnit(k.Bytes) }

// Launch names a launch.
func (n Names) Launch(l *Launch) string {
	if n.ByTime && strings.HasSuffix(l.File, "-"+l.ID+".json") {
		return l.Time.UTC().Format(time.DateTime)
	}
	return cmp.Or(l.File, l.ID)
}
