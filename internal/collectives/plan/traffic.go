package plan

// Traffic is a pattern for alltoallv, other than the usual one of blocks that grow with the distance.
type Traffic struct {
	// Matrix, if not nil, has the bytes from each rank to each, in multiples of 16. It may be larger than the job.
	Matrix [][]int
	// Uniform is otherwise the part of the array, from 0 to 1, that is shared out evenly.
	Uniform float64
}

// HasMatrix reports whether the blocks of an alltoallv have nothing to do with Count.
func (s Spec) HasMatrix() bool { return s.Traffic != nil && s.Traffic.Matrix != nil }

// Share returns a function that gives the bytes from one rank of an alltoallv to another. In place a rank must
// get as much from a peer as it gives, so there a matrix has the mean of the two ways.
func (s Spec) Share() func(from, to int) int {
	if !s.HasMatrix() {
		shares := s.Shares()
		return func(from, to int) int { return shares[wrap(to-from, s.Ranks)] }
	}
	matrix := s.Traffic.Matrix
	if s.InPlace {
		return func(from, to int) int { return (matrix[from][to] + matrix[to][from]) / 2 &^ 15 }
	}
	return func(from, to int) int { return matrix[from][to] }
}

// totals gives all that a rank of an alltoallv sends, and all that it receives.
func (s Spec) totals(rank int) (sent, received int) {
	share := s.Share()
	for peer := range s.Ranks {
		sent, received = sent+share(rank, peer), received+share(peer, rank)
	}
	return sent, received
}

// maxTraffic is the greatest of any rank's totals. Without a matrix, all ranks have the same.
func (s Spec) maxTraffic() (bytes int) {
	for rank := 0; rank == 0 || s.HasMatrix() && rank < s.Ranks; rank++ {
		sent, received := s.totals(rank)
		bytes = max(bytes, sent, received)
	}
	return bytes
}

// matrixLocator is blockLocator for a matrix.
func (b *builder) matrixLocator() func(from, to int) (source Span, destination int) {
	share := b.Share()
	return func(from, to int) (Span, int) {
		source, destination := b.input, b.output
		for peer := from; peer != to; peer = (peer + 1) % b.Ranks {
			source += share(from, peer)
		}
		for peer := to; peer != from; peer = (peer + 1) % b.Ranks {
			destination += share(peer, to)
		}
		return Span{source, share(from, to)}, destination
	}
}
