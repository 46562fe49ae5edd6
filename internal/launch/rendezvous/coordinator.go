package rendezvous

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ginbench/ginbench/internal/sys/ranges"
)

// Coordinator waits for the nodes of one job.
type Coordinator struct {
	job    Hello // what every node must agree with
	events chan event
	done   chan struct{}

	nodes   []*node // nil where one is missing
	came    []bool  // also if it has left again
	refused string  // the latest node that was turned away, and why
	placed  bool

	// These may be set before Run.
	Secret   []byte
	Names    []string // of the nodes, if this process has started them
	Progress func(string)
}

type node struct {
	Hello
	channel *Channel
	rival   *node // that claims the same number, and gets it if this one turns out to be gone
}

type event struct {
	from    *node
	message Message
	gone    bool
}

// NewCoordinator takes the nodes that agree with the Nodes, Version and Command of job.
func NewCoordinator(job Hello) *Coordinator {
	return &Coordinator{job: job, events: make(chan event), done: make(chan struct{}),
		nodes: make([]*node, job.Nodes), came: make([]bool, job.Nodes), Progress: func(string) {}}
}

// Attend passes on what one node says, until that has gone or the coordinator is done.
func (c *Coordinator) Attend(channel *Channel) {
	from := &node{channel: channel}
	for {
		select {
		case m, open := <-channel.Received:
			select {
			case c.events <- event{from, m, !open}:
			case <-c.done:
			}
			if !open {
				return
			}
		case <-c.done:
			return
		}
	}
}

// The first report comes soon, so that a mistake shows. Later ones are for a log.
const firstReport, reportInterval = 3 * time.Second, 30 * time.Second

// Remind calls report as often as a coordinator reports, until ctx ends.
func Remind(ctx context.Context, report func()) {
	for pause := firstReport; ; pause = reportInterval {
		select {
		case <-time.After(pause):
			report()
		case <-ctx.Done():
			return
		}
	}
}

// Run returns once node 0's message has gone to all. Otherwise it tells every node why not, and returns that.
func (c *Coordinator) Run(ctx context.Context) (err error) {
	defer close(c.done)
	report := time.After(firstReport)
	for finished := false; !finished && err == nil; {
		select {
		case e := <-c.events:
			finished, err = c.handle(e)
		case <-report:
			report = time.After(reportInterval)
			c.Progress(c.missing())
		case <-ctx.Done():
			err = fmt.Errorf("%w: %s", context.Cause(ctx), c.missing())
		}
	}
	if err != nil {
		c.tellAll(Message{Failure: err.Error()})
	}
	return err
}

func (c *Coordinator) handle(e event) (finished bool, err error) {
	place := slices.Index(c.nodes, e.from)
	switch {
	case e.message.Hello != nil && place < 0:
		return false, c.admit(e.from, *e.message.Hello)
	case place < 0:
	case e.gone && c.placed:
		return false, fmt.Errorf("node %d (host %s) has gone", place, e.from.Host)
	case e.message.Probe && e.from.rival != nil:
		err := fmt.Errorf("hosts %s and %s both claim to be node %d; give each its own --node_rank", e.from.Host, e.from.rival.Host, place)
		e.from.rival.channel.Send(Message{Failure: err.Error()})
		return false, err
	case e.gone && e.from.rival != nil:
		c.nodes[place] = nil
		return false, c.admit(e.from.rival, e.from.rival.Hello)
	case e.gone: // as a pod that is replaced, whose successor may still come
		c.nodes[place] = nil
		c.tellAll(Message{Waiting: c.missing()})
	case e.message.Data != nil && place == 0:
		c.tellAll(e.message)
		return true, nil
	}
	return false, nil
}

func (c *Coordinator) admit(n *node, hello Hello) error {
	n.Hello = hello
	if why := c.mismatch(hello); why != "" {
		c.refused = fmt.Sprintf("host %s was refused, because %s", n.Host, why)
		n.channel.Send(Message{Refusal: c.refused})
		if c.Names != nil { // no other node will come in its place
			return errors.New(c.refused)
		}
		c.tellAll(Message{Waiting: c.missing()})
		return nil
	}
	if holder := c.nodes[n.Node]; holder != nil {
		// Node 0 calls its own address, to find out whether another has its number.
		if holder.Process != n.Process && holder.rival == nil && !c.placed {
			holder.rival = n
			c.probe(holder)
		}
		return nil
	}
	c.nodes[n.Node], c.came[n.Node] = n, true
	if slices.ContainsFunc(c.nodes, func(n *node) bool { return n == nil || n.rival != nil }) {
		c.tellAll(Message{Waiting: c.missing()})
		return nil
	}
	return c.place()
}

// probe takes a node for gone unless it answers. A host that is lost does not close its connections.
func (c *Coordinator) probe(n *node) {
	const timeout = 5 * time.Second
	n.channel.Send(Message{Probe: true})
	time.AfterFunc(timeout, func() {
		select {
		case c.events <- event{from: n, gone: true}:
		case <-c.done:
		}
	})
}

func (c *Coordinator) mismatch(h Hello) string {
	switch job := c.job; {
	case h.Version != job.Version:
		return fmt.Sprintf("it runs ginbench %s, but the job runs %s", h.Version, job.Version)
	case h.Nodes != job.Nodes || h.Node < 0 || h.Node >= job.Nodes:
		return fmt.Sprintf("it is node %d of %d, and the job has %d", h.Node, h.Nodes, job.Nodes)
	case h.Command != job.Command:
		return fmt.Sprintf("its arguments are %q, but the job's are %q", h.Command, job.Command)
	}
	return ""
}

// place gives a node one rank if it shares its host with others, since something has then started a process for each GPU.
func (c *Coordinator) place() error {
	const maxRanks = 1 << 20
	onHost := map[string]int{}
	for _, n := range c.nodes {
		onHost[n.Host]++
	}
	places, size := make([]Place, len(c.nodes)), 0
	for i, n := range c.nodes {
		ranks := n.Ranks
		if ranks == 0 && onHost[n.Host] == 1 {
			ranks = n.GPUs
		}
		places[i] = Place{First: size, Ranks: max(ranks, 1), Secret: c.Secret}
		size += places[i].Ranks
	}
	if size > maxRanks {
		return errors.New("the nodes ask for too many ranks")
	}
	for i, n := range c.nodes {
		places[i].Size = size
		n.channel.Send(Message{Place: &places[i]})
	}
	c.placed = true
	return nil
}

// tellAll leaves node 0 for last, since its process may be this one, and may end once it has heard.
func (c *Coordinator) tellAll(m Message) {
	for _, n := range slices.Backward(c.nodes) {
		if n != nil {
			n.channel.Send(m)
		}
	}
}

// missing keeps nodes that have left apart from those that never came. One that started earlier also gives up earlier,
// and is not at fault.
func (c *Coordinator) missing() string {
	var never, left []int
	for i, n := range c.nodes {
		switch {
		case !c.came[i]:
			never = append(never, i)
		case n == nil:
			left = append(left, i)
		}
	}
	if never == nil && left == nil {
		return "all nodes have joined, but are not yet connected"
	}
	text := fmt.Sprintf("%d of %d nodes have joined", len(c.nodes)-len(never), len(c.nodes))
	if never != nil {
		text += "; missing: " + c.name(never)
	}
	if left != nil {
		text += "; left again: " + c.name(left)
	}
	if c.refused != "" {
		text += "; " + c.refused
	}
	return text
}

func (c *Coordinator) name(nodes []int) string {
	if c.Names == nil {
		return "node " + ranges.Format(nodes)
	}
	var names []string
	for _, i := range nodes {
		names = append(names, c.Names[i])
	}
	return "host " + ranges.HostList(names)
}
