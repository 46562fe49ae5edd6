package ingest

import "strings"

// osuWindows reads osu_mbw_mr -V: a matrix of MB/s by size and window, and then one of messages a second.
type osuWindows struct {
	sizes    []int
	rates    bool
	firstRow map[int64]int // by bytes
}

// takeHeading reports whether a line is a list of window sizes.
func (w *osuWindows) takeHeading(text string) bool {
	_, list, found := strings.Cut(text, "#")
	var sizes []int
	for word := range strings.FieldsSeq(list) {
		sizes = append(sizes, smallCount(word))
		if smallCount(word) == 0 {
			return false
		}
	}
	if !found || sizes == nil || w.rates && len(sizes) != len(w.sizes) && len(w.firstRow) > 0 {
		return false
	}
	w.sizes = sizes
	return true
}

func (t *osuTable) windowsRow(l *line, fields []string) bool {
	w := t.windows
	bytes, ok := parseCount(fields[0])
	if ok && !l.ended && (len(fields) <= len(w.sizes) || decimalsOf(fields[len(fields)-1]) != 2) {
		t.failCutRow()
		return false
	}
	first, seen := w.firstRow[bytes]
	if !ok || len(fields) != len(w.sizes)+1 || seen != w.rates {
		return false
	}
	values := make([]float64, len(w.sizes))
	for i := range values {
		if values[i], ok = parseFigure(fields[i+1]); !ok {
			return false
		}
	}
	if !w.rates {
		w.firstRow[bytes] = len(t.record.Results)
	}
	for i, value := range values {
		if !w.rates {
			row := t.addRow()
			row.Bytes, row.Options.Posts, row.BytesPerS = bytes, w.sizes[i], known(scaled(value, 1e6))
			continue
		}
		row := &t.record.Results[first+i]
		row.MsgsPerS = known(value)
		if row.BytesPerS != nil && *row.BytesPerS == 0 { // too slow for two decimals
			row.BytesPerS = known(value * float64(bytes))
		}
	}
	return true
}
