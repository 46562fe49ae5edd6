package plan

const (
	SignalsPerPort = signalsPerPort
	Freed          = freed
	Invited        = invited
)
