// Package units writes and reads sizes.
package units

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

var sizeSyntax = regexp.MustCompile(`^(?i)([0-9]{1,20}(?:\.[0-9]{1,20})?) ?(?:([kmg])(?:i?b)?|b)?$`)

// ParseSize reads a whole number of bytes up to a limit, perhaps with K, M or G for powers of 1024.
func ParseSize(text string, limit int64) (int64, error) {
	size, whole, err := ParseRoughSize(text, limit)
	if err == nil && !whole {
		return 0, errors.New("not a whole number of bytes")
	}
	return size, err
}

// ParseRoughSize is like ParseSize, but drops a fraction of a byte.
func ParseRoughSize(text string, limit int64) (bytes int64, whole bool, err error) {
	parts := sizeSyntax.FindStringSubmatch(text)
	if parts == nil {
		return 0, false, errors.New("want a number of bytes such as 512, 64K, 4MiB or 1G")
	}
	size, _ := new(big.Rat).SetString(parts[1])
	shift := map[string]int{"k": 10, "m": 20, "g": 30}[strings.ToLower(parts[2])]
	size.Mul(size, big.NewRat(1<<shift, 1))
	if size.Cmp(big.NewRat(limit, 1)) > 0 {
		return 0, false, fmt.Errorf("the limit is %s", Size(limit))
	}
	return new(big.Int).Quo(size.Num(), size.Denom()).Int64(), size.IsInt(), nil
}

// Size writes a number of bytes as the size flags read it.
func Size(bytes int64) string {
	for _, unit := range []struct {
		shift  int
		suffix string
	}{{30, "G"}, {20, "M"}, {10, "K"}} {
		if bytes != 0 && bytes%(1<<unit.shift) == 0 {
			return strconv.FormatInt(bytes>>unit.shift, 10) + unit.suffix
		}
	}
	return strconv.FormatInt(bytes, 10)
}
