package kernel

// Memory gives the code that fills and checks buffers access to them, whether they are on the host or on a device.
type Memory interface {
	// HeldRanks lists the ranks whose buffers are in this process: usually its own.
	HeldRanks() []int
	Write(rank, offset int, data []byte) error
	Read(rank, offset int, into []byte) error
}

// HostMemory is one rank's Memory on the host.
type HostMemory struct {
	Rank  int
	Bytes []byte
}

// HeldRanks implements Memory.
func (m HostMemory) HeldRanks() []int { return []int{m.Rank} }

// Write implements Memory.
func (m HostMemory) Write(_, offset int, data []byte) error {
	copy(m.Bytes[offset:][:len(data)], data)
	return nil
}

// Read implements Memory.
func (m HostMemory) Read(_, offset int, into []byte) error {
	copy(into, m.Bytes[offset:][:len(into)])
	return nil
}
