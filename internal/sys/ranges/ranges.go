// Package ranges writes sets of ranks or CPUs the way Linux and Slurm do.
package ranges

import (
	"fmt"
	"strconv"
	"strings"
)

// Format writes ascending numbers as, for example, "0-3,8".
func Format(numbers []int) string {
	var parts []string
	for first := 0; first < len(numbers); {
		last := first
		for last+1 < len(numbers) && numbers[last+1] == numbers[last]+1 {
			last++
		}
		if last == first {
			parts = append(parts, strconv.Itoa(numbers[first]))
		} else {
			parts = append(parts, fmt.Sprintf("%d-%d", numbers[first], numbers[last]))
		}
		first = last + 1
	}
	return strings.Join(parts, ",")
}
