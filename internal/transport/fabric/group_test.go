package fabric_test

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/testing/transporttest"
	"github.com/ginbench/ginbench/internal/transport/fabric"
)

func TestGroupsNeedNotMakeTheSameNumberOfExchanges(t *testing.T) {
	keys := make([][]byte, 5)
	err := transporttest.RunRanks(5, time.Minute, func(job *transporttest.Job) error {
		group := fabric.Split(job, func(rank int) int { return rank % 3 })
		keys[job.Rank()] = group.Key("test")
		if group.Rank() != job.Rank()/3 {
			t.Errorf("rank %d is %d in its group", job.Rank(), group.Rank())
		}
		for range 2 {
			for range 3 * group.Colour() {
				got, err := fabric.AllReduce(group, job.Rank(), func(all []int) string { return fmt.Sprint(all) })
				if want := []string{"[0 3]", "[1 4]", "[2]"}[group.Colour()]; err != nil || got != want {
					return fmt.Errorf("gathered %s, %w; want %s", got, err, want)
				}
			}
			if err := group.Rejoin(); err != nil {
				return err
			}
			if got, err := fabric.AllReduce(job, job.Rank(), func(all []int) string { return fmt.Sprint(all) }); err != nil || got != "[0 1 2 3 4]" {
				return fmt.Errorf("the whole job gathered %s, %w", got, err)
			}
		}
		return nil
	})
	if err != nil || !bytes.Equal(keys[0], keys[3]) || bytes.Equal(keys[0], keys[1]) {
		t.Errorf("error %v, keys %x", err, keys)
	}
}
