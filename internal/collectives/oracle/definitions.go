package oracle

// buffer gives what a rank's input or output holds.
type buffer func(p Problem, rank int) []segment

// definitions has every collective. It repeats some of what package plan knows, so that a mistake there shows.
var definitions = map[string]struct {
	input, output buffer
	reduces       bool
}{
	"all_reduce":     {input: termsOfBlock, output: reduction, reduces: true},
	"all_gather":     {input: randomBlock, output: everyInput},
	"reduce_scatter": {input: termsOfArray, output: ownBlockOfReduction, reduces: true},
	"broadcast":      {input: onlyRoot(randomBlock), output: rootsInput},
	"reduce":         {input: termsOfBlock, output: onlyRoot(reduction), reduces: true},
	"alltoall":       {input: randomArray, output: ownBlockOfEveryInput},
	"alltoallv":      {input: randomShares, output: ownShareOfEveryInput},
	"gather":         {input: randomBlock, output: onlyRoot(everyInput)},
	"scatter":        {input: onlyRoot(randomArray), output: ownBlockOfRootsInput},
	"sendrecv":       {input: randomBlock, output: previousInput},
	"hypercube":      {input: randomBlock, output: everyInput},
	"barrier":        {input: nothing, output: nothing},
}

func nothing(Problem, int) []segment { return nil }

func onlyRoot(b buffer) buffer {
	return func(p Problem, rank int) []segment {
		if rank != p.Root {
			return nil
		}
		return b(p, rank)
	}
}

func termsOfBlock(p Problem, rank int) []segment { return []segment{p.terms(rank, p.BlockBytes)} }

func termsOfArray(p Problem, rank int) []segment {
	return []segment{p.terms(rank, p.Ranks*p.BlockBytes)}
}

func randomBlock(p Problem, rank int) []segment {
	return []segment{p.randomBytes(rank, 0, p.BlockBytes)}
}

func randomArray(p Problem, rank int) []segment {
	return []segment{p.randomBytes(rank, 0, p.Ranks*p.BlockBytes)}
}

func randomShares(p Problem, rank int) []segment {
	bytes := 0
	for peer := range p.Ranks {
		bytes += p.Share(rank, peer)
	}
	return []segment{p.randomBytes(rank, 0, bytes)}
}

func reduction(p Problem, _ int) []segment { return ownBlockOfReduction(p, 0) }

func ownBlockOfReduction(p Problem, rank int) []segment {
	return []segment{p.results(rank*p.BlockBytes, p.BlockBytes)}
}

func rootsInput(p Problem, _ int) []segment { return randomBlock(p, p.Root) }

func previousInput(p Problem, rank int) []segment { return randomBlock(p, (rank+p.Ranks-1)%p.Ranks) }

func ownBlockOfRootsInput(p Problem, rank int) []segment {
	return []segment{p.randomBytes(p.Root, rank*p.BlockBytes, p.BlockBytes)}
}

func everyInput(p Problem, _ int) []segment { return ownBlockOfEveryInput(p, 0) }

func ownBlockOfEveryInput(p Problem, rank int) (all []segment) {
	for sender := range p.Ranks {
		all = append(all, p.randomBytes(sender, rank*p.BlockBytes, p.BlockBytes))
	}
	return all
}

// ownShareOfEveryInput has the blocks from the rank itself, the next, and so on. Each sender's input starts with its own.
func ownShareOfEveryInput(p Problem, rank int) []segment {
	all := make([]segment, p.Ranks)
	for ahead := range all {
		sender, offset := (rank+ahead)%p.Ranks, 0
		for peer := sender; peer != rank; peer = (peer + 1) % p.Ranks {
			offset += p.Share(sender, peer)
		}
		all[ahead] = p.randomBytes(sender, offset, p.Share(sender, rank))
	}
	return all
}
