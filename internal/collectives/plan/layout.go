package plan

// Span is a range of a window.
type Span struct{ Offset, Bytes int }

// End is the offset after the span.
func (s Span) End() int { return s.Offset + s.Bytes }

func (s Span) overlaps(other Span) bool { return s.Offset < other.End() && other.Offset < s.End() }

// GuardBytes before and after each buffer belong to nothing, so that a stray write can be seen.
const GuardBytes = 64

// Layout is where a collective's memory lies in the window. It is the same on every rank.
type Layout struct {
	Spec
	input, output, end int
}

const pageBytes = 4096

func roundUp(bytes, unit int) int { return (bytes + unit - 1) / unit * unit }

// Lay puts the scratch at the start of the window, and after it the buffers, each skew bytes past
// the start of a page. It chooses the algorithm if the spec leaves that open.
func (s Spec) Lay(skew int) Layout {
	s = s.choose()
	return s.layAfter(newScratch(s).bytes(), skew)
}

// LayBuffers is Lay for a library, which has its own algorithms and scratch.
func (s Spec) LayBuffers(skew int) Layout { return s.layAfter(0, skew) }

func (s Spec) layAfter(end, skew int) Layout {
	place := func(bytes int) int {
		start := roundUp(end+GuardBytes, pageBytes) + skew
		end = start + bytes + GuardBytes
		return start
	}
	l := Layout{Spec: s}
	if s.InPlace {
		l.input = place(s.ArrayBytes())
		l.output = l.input
	} else {
		l.input = place(l.inputBytes())
		l.output = place(l.outputBytes())
	}
	l.end = end
	return l
}

// WindowBytes is how large the window must be.
func (l Layout) WindowBytes() int { return l.end }

func (s Spec) inputBytes() int {
	if s.Kind.shape() == gathered {
		return s.BlockBytes()
	}
	return s.ArrayBytes()
}

func (s Spec) outputBytes() int {
	if s.Kind.shape() == scattered {
		return s.BlockBytes()
	}
	return s.ArrayBytes()
}

func (l Layout) inputOf(rank int) int {
	if l.InPlace && l.Kind.shape() == gathered {
		return l.input + rank*l.BlockBytes()
	}
	return l.input
}

func (l Layout) outputOf(rank int) int {
	if l.InPlace && l.Kind.shape() == scattered {
		return l.output + rank*l.BlockBytes()
	}
	return l.output
}

// Input is a rank's input, which is empty where only the root has one.
func (l Layout) Input(rank int) Span {
	if l.HasMatrix() {
		sent, _ := l.totals(rank)
		return Span{l.input, sent}
	}
	if l.Kind.descriptor().root == rootSends && rank != l.Root {
		return Span{l.inputOf(rank), 0}
	}
	return Span{l.inputOf(rank), l.inputBytes()}
}

// Output is a rank's output, which is empty where only the root has one.
func (l Layout) Output(rank int) Span {
	if l.HasMatrix() {
		_, received := l.totals(rank)
		return Span{l.output, received}
	}
	if l.Kind.descriptor().root == rootReceives && rank != l.Root {
		return Span{l.outputOf(rank), 0}
	}
	return Span{l.outputOf(rank), l.outputBytes()}
}
