package hosts_test

import (
	"slices"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/bench/hosts"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
)

func TestRanksThatAlternateBetweenHosts(t *testing.T) {
	_ = transporttest.RunRanks(5, time.Minute, func(one *transporttest.Job) error {
		job := transporttest.OnHosts{Job: one, Hosts: "ababa"}
		if got, want := hosts.LocalRanks(job), [][]int{{0, 2, 4}, {1, 3}}[job.Rank()%2]; !slices.Equal(got, want) {
			t.Errorf("rank %d has the local ranks %v, want %v", job.Rank(), got, want)
		}
		if got := hosts.LocalRank(job); got != job.Rank()/2 {
			t.Errorf("rank %d has the local rank %d", job.Rank(), got)
		}
		if hosts.Single(job) {
			t.Error("two hosts are taken for one")
		}
		return nil
	})
}
