package transport_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/fabric"
	"github.com/ginbench/ginbench/internal/transporttest"
	"github.com/ginbench/ginbench/transport/internal/shm"
)

func conforms(t *testing.T, open transporttest.Opener, engine gin.Engine, jobSizes ...int) {
	for _, ranks := range jobSizes {
		for _, check := range transporttest.Checks {
			t.Run(fmt.Sprintf("%d ranks/%s", ranks, check.Name), func(t *testing.T) {
				subject := transporttest.Subject{Open: open, Engine: engine, Ranks: ranks, Seed: uint64(ranks), Timeout: 20 * time.Second}
				if err := check.Run(subject); err != nil && !errors.Is(err, transporttest.ErrNotApplicable) {
					t.Error(err)
				}
			})
		}
	}
}

func TestSharedMemoryConforms(t *testing.T) {
	for _, engine := range []gin.Engine{gin.Direct, gin.Queue} {
		t.Run(string(engine), func(t *testing.T) {
			conforms(t, func(job fabric.Job) (fabric.Domain, error) { return shm.Open(job) }, engine, 2, 5)
		})
	}
}
