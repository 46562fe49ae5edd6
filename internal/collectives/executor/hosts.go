package executor

import (
	"encoding/binary"

	"github.com/ginbench/ginbench/gin"
	"github.com/ginbench/ginbench/internal/collectives/plan"
)

// FindHosts learns between which ranks the direct engine serves. It is collective.
func FindHosts(comm *gin.Comm) (*plan.Hosts, error) {
	lowest := 0
	for lowest < comm.Rank() && comm.Effects(lowest).Engine != gin.Direct {
		lowest++
	}
	parts, err := comm.AllGather(binary.LittleEndian.AppendUint32(nil, uint32(lowest)))
	if err != nil {
		return nil, err
	}
	keys := make([]int, len(parts))
	for rank, part := range parts {
		keys[rank] = int(binary.LittleEndian.Uint32(part))
	}
	return plan.NewHosts(keys), nil
}
