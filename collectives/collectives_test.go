package collectives_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ginbench/ginbench/collectives"
	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
)

func onThreeRanks(mapped bool, body func(*gin.Comm) error) error {
	subject := transporttest.Subject{Open: (&transporttest.Fake{Mapped: mapped}).Open, Ranks: 3, Timeout: 30 * time.Second}
	return subject.Run(gin.Config{}, func(r *transporttest.Rank) error { return body(r.Comm) })
}

// Rank r gives r+1, r+11, r+21 and so on.
func TestKnownResults(t *testing.T) {
	for spec, want := range map[collectives.Spec][3][]byte{
		{Kind: "all_reduce", Count: 2}:                    {{6, 36}, {6, 36}, {6, 36}},
		{Kind: "all_reduce", Count: 2, Op: "avg"}:         {{2, 12}, {2, 12}, {2, 12}},
		{Kind: "reduce", Count: 1, Op: "prod", Root: 2}:   {{}, {}, {6}},
		{Kind: "reduce_scatter", Count: 1, Op: "max"}:     {{3}, {13}, {23}},
		{Kind: "all_gather", Count: 1, InPlace: true}:     {{1, 2, 3}, {1, 2, 3}, {1, 2, 3}},
		{Kind: "broadcast", Count: 2, Root: 1}:            {{2, 12}, {2, 12}, {2, 12}},
		{Kind: "alltoall", Count: 1, InPlace: true}:       {{1, 2, 3}, {11, 12, 13}, {21, 22, 23}},
		{Kind: "gather", Count: 1, Algorithm: "tree"}:     {{1, 2, 3}, {}, {}},
		{Kind: "scatter", Count: 1, Root: 2}:              {{3}, {13}, {23}},
		{Kind: "sendrecv", Count: 1}:                      {{3}, {1}, {2}},
		{Kind: "all_reduce", Count: 1, Algorithm: "ring"}: {{6}, {6}, {6}},
	} {
		spec.Type = "uint8"
		err := onThreeRanks(spec.Count == 2, func(comm *gin.Comm) error {
			c, err := collectives.Open(comm, spec)
			if err != nil {
				return err
			}
			for i := range c.Input() {
				c.Input()[i] = byte(comm.Rank() + 1 + 10*i)
			}
			if err := c.Run(); err != nil || !bytes.Equal(c.Output(), want[comm.Rank()]) {
				return errors.Join(err, fmt.Errorf("the output is %v", c.Output()))
			}
			if err := c.Close(); err != nil || c.Run() == nil {
				return errors.Join(err, errors.New("it runs though closed"))
			}
			return nil
		})
		if err != nil {
			t.Errorf("%+v: %v", spec, err)
		}
	}
}

func TestBadSpecsAreRefusedOnEveryRank(t *testing.T) {
	for spec, want := range map[collectives.Spec]string{
		{Kind: "scan"}: "unknown collective", {Kind: "reduce", Type: "int16"}: "unknown type", {Kind: "reduce", Op: "xor"}: "unknown op",
		{Kind: "reduce", Root: 3}: "no root 3", {Kind: "gather", Count: -1}: "cannot have", {Kind: "gather", Count: 1 << 62}: "cannot have",
		{Kind: "gather", Algorithm: "ring"}: "no algorithm", {Kind: "sendrecv", Count: 7}: "differ",
	} {
		err := onThreeRanks(false, func(comm *gin.Comm) error {
			own := spec
			if comm.Rank() != 1 {
				own = collectives.Spec{Kind: "sendrecv"}
			}
			if _, err := collectives.Open(comm, own); err == nil || !strings.Contains(err.Error(), want) {
				return errors.Join(err, errors.New("want "+want))
			}
			return nil
		})
		if err != nil {
			t.Errorf("%+v: %v", spec, err)
		}
	}
}
