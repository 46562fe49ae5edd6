package series

import "github.com/ginbench/ginbench/results"

// ByRound splits rows into those of groups that ran at the same time. They come in the order of their colours.
func ByRound(rows []results.Row) (rounds [][]results.Row) {
	for len(rows) > 0 {
		end := 1
		for end < len(rows) && rows[end].Group != nil && rows[end-1].Group != nil && *rows[end].Group > *rows[end-1].Group {
			end++
		}
		rounds, rows = append(rounds, rows[:end]), rows[end:]
	}
	return rounds
}
