package nccltests

import (
	"fmt"

	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/sys/failure"
	"github.com/ginbench/ginbench/results"
)

// CheckBandwidth fails if the footer's figure for these rows is too low, with the margin that nccl-tests allows.
func (s *Settings) CheckBandwidth(rows []results.Row) error {
	rows = mergeGroups(rows)
	var average float64
	for _, row := range rows {
		_, _, bus := s.figures(row)
		average += bus / float64(len(rows))
	}
	if average < 0.9*s.MinBusGBs {
		return failure.Mark(results.FailureTooSlow, fmt.Errorf("the mean busbw, %s GB/s, is below 90%% of NCCL_TESTS_MIN_BW=%g", text.Figure(&average, 1), s.MinBusGBs))
	}
	return nil
}
