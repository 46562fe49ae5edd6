package ingest

import (
	"math"
	"strconv"
	"strings"
)

const mebibyte = 1 << 20

// maxFigure is far above any real figure, and low enough that no change of unit overflows.
const maxFigure = 1e30

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func startsWithDigit(text string) bool { return text != "" && isDigit(text[0]) }

func parseCount(text string) (int64, bool) {
	if !startsWithDigit(text) {
		return 0, false
	}
	count, err := strconv.ParseInt(text, 10, 64)
	return count, err == nil
}

// smallCount gives 0 for what is no count.
func smallCount(text string) int {
	if count, ok := parseCount(text); ok && count <= math.MaxInt32 {
		return int(count)
	}
	return 0
}

// parseFigure gives NaN for a figure that the tool printed as unknown.
func parseFigure(text string) (float64, bool) {
	if !startsWithDigit(text) {
		switch strings.ToLower(strings.TrimPrefix(text, "-")) {
		case "nan", "inf", "n/a":
			return math.NaN(), true
		}
		return 0, false
	}
	value, err := strconv.ParseFloat(text, 64)
	return value, err == nil && value <= maxFigure && !strings.ContainsAny(text, "xX_")
}

// scaled changes a figure's unit without the stray last digit of 271.83 * 1e9.
func scaled(value, scale float64) float64 {
	if scale >= 1e6 && scale != mebibyte {
		return math.Round(value * scale) // no tool prints fractions of a byte or message a second
	}
	return value * scale
}

// decimalsOf is the number of digits after the point.
func decimalsOf(text string) int {
	_, fraction, _ := strings.Cut(text, ".")
	return len(fraction)
}

func pointerTo[T int | int64](value T) *T { return &value }

// known gives nil for NaN.
func known(value float64) *float64 {
	if math.IsNaN(value) {
		return nil
	}
	return &value
}

// roundest picks the likeliest size between two bounds: a power of two, or else the one with most zeros.
func roundest(low, high float64) int64 {
	if power := math.Exp2(math.Floor(math.Log2(high))); power >= max(low, 1) {
		return int64(power)
	}
	for unit := 1e15; unit >= 1; unit /= 10 {
		if size := math.Floor(high/unit) * unit; size >= low {
			return int64(size)
		}
	}
	return int64(math.Round((low + high) / 2))
}
