package transport_test

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/ginbench/ginbench/collectives"
	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/collectives/executor"
	"github.com/ginbench/ginbench/internal/collectives/plan"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
)

func TestAProgramsCollectiveFindsItsHosts(t *testing.T) {
	const bytesEach = 100_000
	subject := transporttest.Subject{Open: inPairs(overTCP("")), Ranks: 5, Timeout: 30 * time.Second}
	err := subject.Run(gin.Config{}, func(r *transporttest.Rank) error {
		if hosts, err := executor.FindHosts(r.Comm); err != nil || !reflect.DeepEqual(hosts, plan.NewHosts([]int{0, 0, 1, 1, 2})) {
			return errors.Join(err, fmt.Errorf("the hosts are %+v", hosts))
		}
		c, err := collectives.Open(r.Comm, collectives.Spec{Kind: "all_reduce", Type: "uint8", Count: bytesEach})
		if err != nil {
			return err
		}
		want := make([]byte, bytesEach)
		for i := range want {
			c.Input()[i], want[i] = byte(i%251+r.Comm.Rank()), byte(5*(i%251)+10)
		}
		if err := c.Run(); err != nil || !bytes.Equal(c.Output(), want) {
			return errors.Join(err, errors.New("the sum is wrong"))
		}
		return c.Close()
	})
	if err != nil {
		t.Error(err)
	}
}
