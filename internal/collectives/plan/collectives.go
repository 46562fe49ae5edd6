package plan

// Kind is a collective.
type Kind string

// The collectives.
const (
	AllReduce     Kind = "all_reduce"
	AllGather     Kind = "all_gather"
	ReduceScatter Kind = "reduce_scatter"
	Broadcast     Kind = "broadcast"
	Reduce        Kind = "reduce"
	AllToAll      Kind = "alltoall"
	AllToAllV     Kind = "alltoallv"
	Gather        Kind = "gather"
	Scatter       Kind = "scatter"
	SendRecv      Kind = "sendrecv"
	Hypercube     Kind = "hypercube"
	Barrier       Kind = "barrier"
)

// collectives describes every collective, in the order of --help. The bus factors follow doc/PERFORMANCE.md
// of nccl-tests, and its source for the collectives that are not there.
func collectives() []descriptor {
	allToAll := []implementation{
		{OneShot, (*builder).allToAllOneShot, model.allToAllOneShot, eachPeer, 0},
		{Pairwise, (*builder).allToAllPairwise, model.allToAllPairwise, eachPeer, workArea},
	}
	return []descriptor{{
		kind: AllReduce, summary: "Every rank gets the reduction of all inputs.",
		examples: []string{"-b 8 -e 128M -f 2 --placement both --format nccl", "-d bfloat16 -o avg", "--np 4 -b 64K -e 64K --algo all"},
		shape:    whole, reduces: true, busFactor: func(ranks int) float64 { return 2 * remoteShare(ranks) },
		implementations: []implementation{
			{OneShot, (*builder).allReduceOneShot, model.allReduceOneShot, eachPeer, 0},
			{TwoShot, (*builder).allReduceTwoShot, model.allReduceTwoShot, twice(eachPeer), 0},
			{Ring, (*builder).allReduceRing, model.allReduceRing, twice(onePort), 0},
			{Doubling, (*builder).allReduceDoubling, model.allReduceDoubling, cubePorts, largeSlots},
			{Halving, (*builder).allReduceHalving, model.allReduceHalving, func(ranks int) int { return cubePorts(ranks) + levels(ranks) }, 0},
			{Tree, (*builder).allReduceTree, model.allReduceTree, twice(levels), workArea},
			{TwoLevel, (*builder).allReduceTwoLevel, model.twoLevel, nil, 0},
		},
		betweenHosts: []Algorithm{Doubling, Ring, Halving},
	}, {
		kind: AllGather, summary: "Every rank gets every rank's block.",
		examples: []string{"--np 4 -e 1M"},
		shape:    gathered, busFactor: remoteShare,
		implementations: []implementation{
			{OneShot, (*builder).allGatherOneShot, model.blocksAtOnce, eachPeer, 0},
			{Ring, (*builder).allGatherRing, model.blocksInTurn, onePort, 0},
			{Doubling, (*builder).allGatherDoubling, model.allGatherDoubling, cubePorts, 0},
			{TwoLevel, (*builder).allGatherTwoLevel, model.twoLevel, nil, workArea},
		},
		betweenHosts: []Algorithm{Ring, Doubling},
	}, {
		kind: ReduceScatter, summary: "Each rank gets its own block of the reduction.",
		examples: []string{"--np 4 -o max -d int32"},
		shape:    scattered, reduces: true, busFactor: remoteShare,
		implementations: []implementation{
			{OneShot, (*builder).reduceScatterOneShot, model.reduceScatterOneShot, eachPeer, 0},
			{Ring, (*builder).reduceScatterRing, model.reduceScatterRing, onePort, workArea},
			{Halving, (*builder).reduceScatterHalving, model.reduceScatterHalving, cubePorts, workArea},
			{TwoLevel, (*builder).reduceScatterTwoLevel, model.twoLevel, nil, workArea},
		},
		betweenHosts: []Algorithm{Ring, Halving},
	}, {
		kind: Broadcast, summary: "Every rank gets the root's array.",
		examples: []string{"--np 4 -r all -b 1M -e 1M"},
		shape:    whole, root: rootSends, busFactor: unity,
		implementations: []implementation{
			{OneShot, (*builder).broadcastOneShot, model.broadcastOneShot, eachPeer, 0},
			{TwoShot, (*builder).broadcastTwoShot, model.broadcastTwoShot, twice(eachPeer), 0},
			{Ring, (*builder).broadcastRing, model.broadcastRing, onePort, 0},
			{Tree, (*builder).broadcastTree, model.broadcastTree, levels, 0},
			{TwoLevel, (*builder).broadcastTwoLevel, model.twoLevel, nil, 0},
		},
		betweenHosts: []Algorithm{Ring, Tree},
	}, {
		kind: Reduce, summary: "The root gets the reduction of all inputs.",
		examples: []string{"--np 4 -r 3 --placement both"},
		shape:    whole, root: rootReceives, reduces: true, busFactor: unity,
		implementations: []implementation{
			{OneShot, (*builder).reduceOneShot, model.reduceOneShot, eachPeer, 0},
			{TwoShot, (*builder).reduceTwoShot, model.reduceTwoShot, twice(eachPeer), workArea},
			{Ring, (*builder).reduceRing, model.reduceRing, onePort, workArea},
			{Tree, (*builder).reduceTree, model.reduceTree, levels, workArea},
			{TwoLevel, (*builder).reduceTwoLevel, model.twoLevel, nil, workArea},
		},
		betweenHosts: []Algorithm{Ring, Tree},
	}, {
		kind: AllToAll, summary: "Every rank sends a separate block to every rank.",
		examples: []string{"--np 4 --algo pairwise"},
		shape:    transposed, busFactor: remoteShare,
		implementations: allToAll,
	}, {
		kind: AllToAllV, summary: "An alltoall with blocks of unequal sizes.",
		examples: []string{"--np 4 -b 1K"},
		shape:    uneven, busFactor: remoteShare, benchmarkOnly: true,
		implementations: allToAll,
	}, {
		kind: Gather, summary: "The root gets every rank's block.",
		examples: []string{"--np 4 --algo tree"},
		shape:    gathered, root: rootReceives, busFactor: remoteShare,
		implementations: []implementation{
			{OneShot, (*builder).gatherOneShot, model.blocksAtOnce, eachPeer, 0},
			{Tree, (*builder).gatherTree, model.blocksByTree, levels, workArea},
		},
	}, {
		kind: Scatter, summary: "Each rank gets its own block of the root's array.",
		examples: []string{"--np 4 -r 1"},
		shape:    scattered, root: rootSends, busFactor: remoteShare,
		implementations: []implementation{
			{OneShot, (*builder).scatterOneShot, model.blocksAtOnce, eachPeer, 0},
			{Tree, (*builder).scatterTree, model.blocksByTree, levels, workArea},
		},
	}, {
		kind: SendRecv, summary: "Each rank sends its array to the next rank in a ring.",
		examples: []string{"--np 4 --transport tcp"},
		shape:    shifted, busFactor: unity,
		implementations: []implementation{{Ring, (*builder).sendRecv, model.onlyChoice, onePort, 0}},
	}, {
		kind: Hypercube, summary: "An all_gather by recursive doubling.",
		examples: []string{"--np 4 -e 1M"},
		shape:    gathered, busFactor: unity, countsRemoteOnly: true, benchmarkOnly: true,
		implementations: []implementation{{Doubling, (*builder).allGatherDoubling, model.allGatherDoubling, cubePorts, 0}},
	}, {
		kind: Barrier, summary: "Every rank waits until all ranks have arrived.",
		examples: []string{"--np 4 --variants all"},
		shape:    noData, busFactor: unity, benchmarkOnly: true,
		implementations: []implementation{
			{OneShot, (*builder).barrierOneShot, model.barrierOneShot, eachPeer, 0},
			{Dissemination, (*builder).barrierDissemination, model.barrierDissemination, levels, 0},
			{TwoLevel, (*builder).barrierTwoLevel, model.twoLevel, nil, 0},
		},
		betweenHosts: []Algorithm{Dissemination},
	}}
}
