package plan

import "slices"

// treeNode is a rank's place in a tree. Ranks are counted from the root, and each has the ranks that
// follow it as its descendants.
type treeNode struct {
	parent   []edge // none for the root
	children []edge // those with the fewest descendants first
}

// edge leads to a child, or to the parent.
type edge struct {
	link
	distance, ranks int // from the parent to the child, and how many there are from the child down
}

func (b *builder) binomial(firstPort int) (f treeNode) {
	number := wrap(b.Rank-b.Root, b.Ranks)
	for level := range levels(b.Ranks) {
		distance := 1 << level
		if number&distance != 0 {
			f.parent = []edge{{link{firstPort + level, b.after(-distance)}, distance, min(distance, b.Ranks-number)}}
			break
		}
		if number+distance < b.Ranks {
			f.children = append(f.children, edge{link{firstPort + level, b.after(distance)}, distance, min(distance, b.Ranks-number-distance)})
		}
	}
	return f
}

// chain is the ring, cut before the root.
func (b *builder) chain() (f treeNode) {
	if b.Rank != b.Root {
		f.parent = []edge{{link: b.previous(0)}}
	}
	if b.after(1) != b.Root {
		f.children = []edge{{link: b.next(0)}}
	}
	return f
}

func messages(edges []edge, describe func(edge) (memory Span, remote int)) (all []message) {
	for _, r := range slices.Backward(edges) { // the longest way down goes first
		memory, remote := describe(r)
		all = append(all, message{r.link, memory, remote})
	}
	return all
}

// sendDown copies what the root has at source into every output.
func (b *builder) sendDown(f treeNode, source int) {
	if f.parent != nil {
		source = b.out
	}
	pieces(b.ArrayBytes(), b.tuning().pipeline, func(at, bytes int) {
		b.move(nil, messages(f.parent, func(edge) (Span, int) { return Span{b.out + at, bytes}, 0 }), nil)
		b.move(messages(f.children, func(edge) (Span, int) { return Span{source + at, bytes}, b.out + at }), nil, nil)
		b.copy(b.out+at, source+at, bytes)
	})
}

// reduceUp reduces every input into the root's output. The other ranks keep their sums in scratch.
func (b *builder) reduceUp(f treeNode) {
	pieces(b.ArrayBytes(), b.scratch.slotBytes, func(at, bytes int) {
		terms, sum := b.in+at, b.scratch.work()
		if f.parent == nil {
			sum = b.out + at
		}
		for i, child := range f.children {
			b.accumulate(nil, one(child.link, Span{sum, bytes}, 0), terms, f.parent == nil && i == len(f.children)-1)
			terms = sum
		}
		if f.parent != nil {
			b.stage(f.parent[0].link, Span{terms, bytes})
		} else {
			b.copy(sum, terms, bytes)
		}
	})
}

func (b *builder) broadcastTree() { b.sendDown(b.binomial(0), b.in) }
func (b *builder) broadcastRing() { b.sendDown(b.chain(), b.in) }
func (b *builder) reduceTree()    { b.reduceUp(b.binomial(0)) }
func (b *builder) reduceRing()    { b.reduceUp(b.chain()) }

func (b *builder) allReduceTree() {
	b.reduceTree()
	b.sendDown(b.binomial(levels(b.Ranks)), b.out)
}

// subtrees returns the messages that carry slices of blocks between a rank's work area, where its own
// comes first, and those of its parent and its children.
func (b *builder) subtrees(bytes int) (parent, children []message) {
	f, work := b.binomial(0), b.scratch.work()
	return messages(f.parent, func(r edge) (Span, int) { return Span{work, r.ranks * bytes}, work + r.distance*bytes }),
		messages(f.children, func(r edge) (Span, int) { return Span{work + r.distance*bytes, r.ranks * bytes}, work })
}

func (b *builder) gatherTree() {
	pieces(b.BlockBytes(), b.sliceBytes(), func(at, bytes int) {
		parent, children := b.subtrees(bytes)
		b.move(nil, children, func() { b.copy(b.scratch.work(), b.in+at, bytes) })
		b.move(parent, nil, nil)
		for number := 0; b.Rank == b.Root && number < b.Ranks; number++ {
			b.copy(b.out+b.block(b.after(number)).Offset+at, b.scratch.work()+number*bytes, bytes)
		}
	})
}

func (b *builder) scatterTree() {
	pieces(b.BlockBytes(), b.sliceBytes(), func(at, bytes int) {
		for number := 0; b.Rank == b.Root && number < b.Ranks; number++ {
			b.copy(b.scratch.work()+number*bytes, b.in+b.block(b.after(number)).Offset+at, bytes)
		}
		parent, children := b.subtrees(bytes)
		b.move(nil, parent, nil)
		b.move(children, nil, func() { b.copy(b.out+at, b.scratch.work(), bytes) })
	})
}
