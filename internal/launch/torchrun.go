package launch

import (
	"context"
	"encoding/json"
	"net"
	"os"
	"strings"
	"time"

	"github.com/ginbench/ginbench/internal/launch/control"
	"github.com/ginbench/ginbench/internal/launch/tcpstore"
)

const torchrunID = "TORCHELASTIC_RUN_ID"

// detectTorchrun gives way to a launcher that one of torchrun's workers has started.
func detectTorchrun(getenv environment) (origin, error) {
	if getenv(torchrunID) == "" || getenv("RANK") == "" {
		return origin{}, ErrNoLauncher
	}
	distance, _ := ancestorsWith(torchrunID)
	for _, variable := range []string{"PMI_FD", "PMIX_NAMESPACE", "SLURM_STEP_ID"} {
		if other, _ := ancestorsWith(variable); getenv(variable) != "" && other < distance {
			return origin{}, ErrNoLauncher
		}
	}
	found, err := origin{variable: torchrunID, remote: getenv("LOCAL_WORLD_SIZE") != getenv("WORLD_SIZE")}.numbered(getenv, "RANK", "WORLD_SIZE")
	found.master = net.JoinHostPort(getenv("MASTER_ADDR"), getenv("MASTER_PORT"))
	// Without the agent's store nobody listens on the port, so the workers meet there as hosts would.
	found.isNode = !strings.EqualFold(getenv("TORCHELASTIC_USE_AGENT_STORE"), "true")
	found.tasks = 1
	return found, err
}

func openTorchrun(ctx context.Context, o *origin) (bootstrap, error) {
	if o.isNode {
		return openNodes(ctx, o)
	}
	client, err := tcpstore.Dial(ctx, o.master)
	if err != nil {
		return nil, err
	}
	return &agentStore{client, o.rank, "/ginbench/" + os.Getenv(torchrunID)}, nil
}

// agentStore carries the job's secret as PMI does. It asks for no password, but whoever reaches it can already run
// anything as the job.
type agentStore struct {
	client *tcpstore.Client
	rank   int
	key    string
}

// Broadcast takes only an endpoint whose hub answers. The store outlives restarts, and programs that run in a row, so the
// key may still hold an earlier one's.
func (s *agentStore) Broadcast(ctx context.Context, data []byte) ([]byte, error) {
	if s.rank == 0 {
		return data, s.client.Set(ctx, s.key, data)
	}
	for pause := time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		data, err := s.client.Get(ctx, s.key)
		if err != nil {
			return nil, err
		}
		var endpoint control.Endpoint
		if json.Unmarshal(data, &endpoint) == nil && control.Answers(ctx, endpoint) {
			return data, nil
		}
		time.Sleep(pause)
	}
}

// Forget takes the secret out of the store.
func (s *agentStore) Forget(ctx context.Context) {
	if s.rank == 0 {
		_ = s.client.Set(ctx, s.key, []byte("joined")) // at worst the secret stays until the agent ends
	}
}

// Abort leaves it to the agent, which ends all workers once one has failed.
func (s *agentStore) Abort(ctx context.Context) { s.Finalize(ctx) }

func (s *agentStore) Finalize(context.Context) { _ = s.client.Close() }
