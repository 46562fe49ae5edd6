package plan

const (
	SignalsPerPort = signalsPerPort
	Freed          = freed
	Ready          = ready
)
