package oracle

import (
	"cmp"
	"fmt"
	"slices"
)

// Home is the rank of an expert.
func (l *Layer) Home(expert int32) int { return int(int64(expert) * int64(l.ranks) / int64(l.experts)) }

// Due is what dispatch owes one rank.
type Due struct {
	Counts []int // of rows, for each of its experts
	Rows   int

	first int // expert
	topK  int
	picks [][]int32
}

// Due takes the picks of every rank.
func (l *Layer) Due(rank int, picks [][]int32) Due {
	d := Due{topK: l.topK, picks: picks}
	for expert := range int32(l.experts) {
		if home := l.Home(expert); home < rank {
			d.first++
		} else if home == rank {
			d.Counts = append(d.Counts, 0)
		}
	}
	for _, senders := range picks {
		for _, expert := range senders {
			if local := int(expert) - d.first; local >= 0 && local < len(d.Counts) {
				d.Counts[local]++
				d.Rows++
			}
		}
	}
	return d
}

// CheckCounts takes an int32 for each of the rank's experts.
func (d Due) CheckCounts(counts []byte) error {
	for local, want := range d.Counts {
		if got := int(le.Uint32(counts[4*local:])); got != want {
			return fmt.Errorf("expert %d has %d tokens, and should have %d", d.first+local, got, want)
		}
	}
	return nil
}

// Origin says whose a row is.
type Origin struct{ Sender, Token, Expert, Row int }

// CheckOrigins takes a sender and a slot for each row, as int32. They must be by expert, and each due one must be there.
// It returns them by token, in which order CheckRow is quickest.
func (d Due) CheckOrigins(table []byte) (origins []Origin, err error) {
	seen := make(map[uint64]bool, d.Rows)
	for local, count := range d.Counts {
		for expert := d.first + local; count > 0; count, table = count-1, table[8:] {
			sender, slot := int(le.Uint32(table)), int(le.Uint32(table[4:]))
			switch {
			case sender >= len(d.picks) || slot >= len(d.picks[sender]) || int(d.picks[sender][slot]) != expert:
				return nil, fmt.Errorf("expert %d has token %d of rank %d, but is not that token's pick %d", expert, slot/d.topK, sender, slot%d.topK)
			case seen[le.Uint64(table)]:
				return nil, fmt.Errorf("expert %d has token %d of rank %d twice", expert, slot/d.topK, sender)
			}
			seen[le.Uint64(table)], origins = true, append(origins, Origin{sender, slot / d.topK, expert, len(origins)})
		}
	}
	slices.SortFunc(origins, func(a, b Origin) int { return cmp.Or(a.Sender-b.Sender, a.Token-b.Token, a.Row-b.Row) })
	return origins, nil
}
