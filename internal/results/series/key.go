// Package series reduces records to what comparison and history need: for each launch, a few figures
// under each key, and the facts of where it ran.
package series

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/ginbench/ginbench/internal/results/schema"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/units"
	"github.com/ginbench/ginbench/results"
)

// Curve is all that must be equal for rows to be compared, but for their size.
type Curve struct {
	Test      string         `json:"test"`
	Op        string         `json:"op"`
	Transport string         `json:"transport"`
	Type      string         `json:"type"`
	Ranks     int            `json:"ranks,omitempty"` // 0 if a log does not say
	Metric    results.Metric `json:"metric"`
	// Variant has every other setting that shapes the figure.
	Variant schema.Variant `json:"variant"`
	// TokenBytes is set for moe and kv, whose sizes people know in tokens.
	TokenBytes int64 `json:"token_bytes,omitempty"`
}

// Key names a row.
type Key struct {
	Curve
	Bytes int64 `json:"bytes"`
}

func (c Curve) String() string {
	phrase := text.Words(c.Test, c.Op, c.Type)
	if c.Transport != "" {
		phrase += " on " + c.Transport
	}
	if c.Ranks != 0 {
		phrase += fmt.Sprintf(", %d ranks", c.Ranks)
	}
	if c.Variant != (schema.Variant{}) {
		phrase += " (" + c.Variant.String() + ")"
	}
	return phrase
}

// SizeUnit is that in which the curve's sizes are shown.
func (c Curve) SizeUnit() string {
	if c.TokenBytes > 0 {
		return "tokens"
	}
	return "bytes"
}

// Size writes a size in SizeUnit, as its flag takes it.
func (c Curve) Size(bytes int64) string {
	if c.TokenBytes > 0 {
		return strconv.FormatInt(bytes/c.TokenBytes, 10)
	}
	return units.Size(bytes)
}

// SizeWithUnit writes a size such as "4K bytes".
func (c Curve) SizeWithUnit(bytes int64) string {
	if c.TokenBytes > 0 && bytes == c.TokenBytes {
		return "1 token"
	}
	return c.Size(bytes) + " " + c.SizeUnit()
}

// SizeRange writes sizes such as "8 to 4K bytes".
func (c Curve) SizeRange(low, high int64) string {
	if low == high {
		return c.SizeWithUnit(low)
	}
	return c.Size(low) + " to " + c.SizeWithUnit(high)
}

func (k Key) String() string { return Names{}.Key(k) }

// Compare orders keys by curve, and then by size.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Test, other.Test), cmp.Compare(k.Op, other.Op), cmp.Compare(k.Transport, other.Transport),
		cmp.Compare(k.Type, other.Type), cmp.Compare(k.Ranks, other.Ranks), k.Variant.Compare(other.Variant),
		cmp.Compare(k.Metric, other.Metric), cmp.Compare(k.TokenBytes, other.TokenBytes), cmp.Compare(k.Bytes, other.Bytes))
}

// KeyOf gives the key of a record's row.
func KeyOf(record *results.Record, row *results.Row) Key {
	return Key{Curve{row.Test, row.Op, row.Transport, row.Type, len(record.Ranks), row.Metric, schema.VariantOf(row), tokenBytes(row)}, row.Bytes}
}

func tokenBytes(row *results.Row) int64 {
	if row.Kind() != results.KindMoE && row.Test != "kv" || row.Count == nil || *row.Count <= 0 || row.Bytes%*row.Count != 0 {
		return 0
	}
	return row.Bytes / *row.Count
}
