package oracle

// buffer gives what a rank's input or output holds.
type buffer func(p Problem, rank int) []stretch

// definitions has every collective. It repeats some of what package plan knows, so that a mistake there shows.
var definitions = map[string]struct {
	input, output buffer
	reduces       bool
}{
	"all_reduce":     {input: termsOfBlock, output: reduction, reduces: true},
	"all_gather":     {input: noiseOfBlock, output: everyInput},
	"reduce_scatter": {input: termsOfArray, output: ownBlockOfReduction, reduces: true},
	"broadcast":      {input: onlyRoot(noiseOfBlock), output: rootsInput},
	"reduce":         {input: termsOfBlock, output: onlyRoot(reduction), reduces: true},
	"alltoall":       {input: noiseOfArray, output: ownBlockOfEveryInput},
	"alltoallv":      {input: noiseOfShares, output: ownShareOfEveryInput},
	"gather":         {input: noiseOfBlock, output: onlyRoot(everyInput)},
	"scatter":        {input: onlyRoot(noiseOfArray), output: ownBlockOfRootsInput},
	"sendrecv":       {input: noiseOfBlock, output: previousInput},
	"hypercube":      {input: noiseOfBlock, output: everyInput},
	"barrier":        {input: nothing, output: nothing},
}

func nothing(Problem, int) []stretch { return nil }

func onlyRoot(b buffer) buffer {
	return func(p Problem, rank int) []stretch {
		if rank != p.Root {
			return nil
		}
		return b(p, rank)
	}
}

func termsOfBlock(p Problem, rank int) []stretch { return []stretch{p.terms(rank, p.BlockBytes)} }

func termsOfArray(p Problem, rank int) []stretch {
	return []stretch{p.terms(rank, p.Ranks*p.BlockBytes)}
}

func noiseOfBlock(p Problem, rank int) []stretch { return []stretch{p.noise(rank, 0, p.BlockBytes)} }

func noiseOfArray(p Problem, rank int) []stretch {
	return []stretch{p.noise(rank, 0, p.Ranks*p.BlockBytes)}
}

func noiseOfShares(p Problem, rank int) []stretch {
	bytes := 0
	for _, share := range p.Shares {
		bytes += share
	}
	return []stretch{p.noise(rank, 0, bytes)}
}

func reduction(p Problem, _ int) []stretch { return ownBlockOfReduction(p, 0) }

func ownBlockOfReduction(p Problem, rank int) []stretch {
	return []stretch{p.results(rank*p.BlockBytes, p.BlockBytes)}
}

func rootsInput(p Problem, _ int) []stretch { return noiseOfBlock(p, p.Root) }

func previousInput(p Problem, rank int) []stretch { return noiseOfBlock(p, (rank+p.Ranks-1)%p.Ranks) }

func ownBlockOfRootsInput(p Problem, rank int) []stretch {
	return []stretch{p.noise(p.Root, rank*p.BlockBytes, p.BlockBytes)}
}

func everyInput(p Problem, _ int) []stretch { return ownBlockOfEveryInput(p, 0) }

func ownBlockOfEveryInput(p Problem, rank int) (all []stretch) {
	for sender := range p.Ranks {
		all = append(all, p.noise(sender, rank*p.BlockBytes, p.BlockBytes))
	}
	return all
}

// ownShareOfEveryInput has the blocks from the rank itself, the next, and so on. Each sender's input starts with its own.
func ownShareOfEveryInput(p Problem, rank int) []stretch {
	all, offset := make([]stretch, p.Ranks), 0
	for distance, share := range p.Shares {
		ahead := (p.Ranks - distance) % p.Ranks
		all[ahead], offset = p.noise((rank+ahead)%p.Ranks, offset, share), offset+share
	}
	return all
}
