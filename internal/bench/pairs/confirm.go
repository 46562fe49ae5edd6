package pairs

import (
	"cmp"
	"slices"
	"time"

	"github.com/ginbench/ginbench/internal/results/expect"
	"github.com/ginbench/ginbench/results"
)

const (
	// A fault is confirmed once a link has minStrikes against it, and has been bad for minFault.
	minStrikes, minFault = 4, time.Second
	// A link in doubt is tried up to maxRetries times, retryGap apart.
	maxRetries, retryGap = 7, minFault / 4
	// Links in doubt are tried several at a time if one at a time would take more than maxSteps.
	maxSteps = 64
	// At most so many links of a class are retried straight after a round.
	maxUrgent = 8
)

// floor is the lowest rate of a good try, which is normally the bar of the link's class.
func (s *Survey) floor(c *class, l *link) float64 {
	switch bar := s.judge.Bar(&l.row).BytesPerS; {
	case c.Class == expect.InMemory && *l.row.BytesPerS >= bar: // any other program disturbs memory, so only its best counts
		return 0
	case c.Class == expect.InMemory || s.judge.Compares(c.Class):
		return bar
	default: // with too few links to compare, each is also held to its own best
		return max(bar, *l.row.BytesPerS/(1+s.Threshold))
	}
}

// isBad looks at the latest try.
func (s *Survey) isBad(c *class, l *link) bool {
	return l.lost > 0 || l.rate*c.margin() < s.floor(c, l)
}

func (s *Survey) inDoubt(c *class, l *link) bool {
	return l.works() && (s.isBad(c, l) || s.judge.Bar(&l.row).MissedBy(&l.row))
}

// followUp takes the links of a round. It retries the worst at once, since a fault may pass, and extends the
// incidents of those that are still bad.
func (s *Survey) followUp(tried []*link) error {
	bad := map[*class][]*link{}
	for _, l := range tried {
		if s.judge == nil || !l.works() || s.classes[s.judge.ClassOf(&l.row)] == nil {
			continue
		}
		switch c := s.classes[s.judge.ClassOf(&l.row)]; {
		case !s.isBad(c, l):
			l.ongoing = false
		case l.ongoing && l.last().To.Before(s.resumed): // nothing is known of the time between
			l.report(l.last().Kind, l.began, l.last().BytesPerS)
		case l.ongoing:
			l.last().To = time.Now().UTC()
		default:
			bad[c] = append(bad[c], l)
		}
	}
	for c, all := range bad {
		slices.SortFunc(all, func(a, b *link) int { return cmp.Compare(a.rate, b.rate) })
		if err := s.confirm(c, all[:min(len(all), maxUrgent)]); err != nil {
			return err
		}
	}
	return nil
}

// settle ends a cycle. It learns what is usual and how noisy that is, and tries again the links that are newly in doubt.
func (s *Survey) settle() error {
	s.judge = s.newJudge(s.rows())
	s.classify()
	for _, name := range expect.Classes {
		c := s.classes[name]
		if c == nil {
			continue
		}
		for range max(minSamples-len(c.samples), 1) {
			if _, err := s.tryReference(c, nil); err != nil {
				return err
			}
		}
		for range 2 { // since better figures raise the bar
			doubted := slices.DeleteFunc(slices.Clone(c.links), func(l *link) bool { return l.retried || l.ongoing || !s.inDoubt(c, l) })
			if len(doubted) == 0 {
				break
			}
			if err := s.confirm(c, doubted); err != nil {
				return err
			}
			s.judge = s.newJudge(s.rows())
		}
		noise := c.noise() - 1
		for _, l := range c.links {
			l.Noise = noise
			l.Unsteady = l.Unsteady || l.dips >= 3 && 5*l.dips > s.cycles // in more than a fifth of the cycles
		}
	}
	return nil
}

func (s *Survey) classify() {
	if s.classes == nil {
		s.classes = map[expect.Class]*class{}
	}
	for _, c := range s.classes {
		c.links = c.links[:0]
	}
	for _, l := range s.where((*link).works) {
		name := s.judge.ClassOf(&l.row)
		s.classes[name] = cmp.Or(s.classes[name], &class{Class: name})
		s.classes[name].links = append(s.classes[name].links, l)
	}
}

// doubt is what has been seen of a link since it came into doubt.
type doubt struct {
	since   time.Time
	strikes int
	dipped  bool // it fell to under half the floor, with nothing else measured meanwhile
}

// confirm tries links of one class in turn with a reference. One good try clears a link, and enough bad ones confirm
// its fault. If the retries run out first, it is too noisy to tell.
func (s *Survey) confirm(c *class, open []*link) error {
	doubts, first := map[*link]*doubt{}, open[0]
	for _, l := range open {
		doubts[l] = &doubt{since: l.began, dipped: s.Serial && 2*l.rate*c.margin() < s.floor(c, l)}
	}
	var latest time.Time
	for retry := 0; retry < maxRetries && len(open) > 0; retry++ {
		time.Sleep(time.Until(latest.Add(retryGap)))
		latest = time.Now()
		if err := s.try(open, 1+len(open)/maxSteps); err != nil {
			return err
		}
		open = slices.DeleteFunc(open, func(l *link) bool { return !s.inDoubt(c, l) })
		if len(open) == 0 {
			break
		}
		allowed, err := s.tryReference(c, open)
		if err != nil {
			return err
		}
		open = slices.DeleteFunc(open, func(l *link) bool { return s.decide(c, l, doubts[l], allowed) })
		// Among three hosts the reference shares one with the link. If it is bad too, that host is at fault.
		if ref := allowed.reference; len(doubts) == 1 && ref != nil && !ref.ongoing && s.isBad(c, ref) && ref.sharesHost(first) {
			open, doubts[ref] = append(open, ref), &doubt{since: ref.began}
		}
	}
	for _, l := range open {
		l.retried, l.Unsteady = true, l.Unsteady || l.lost > 0
	}
	for l, d := range doubts {
		if d.dipped && !l.ongoing {
			l.dips++
		}
	}
	return nil
}

// strikes says how much the latest try counts against a link, and as what kind of incident. High latency is none.
func (s *Survey) strikes(c *class, l *link, allowed allowance) (int, results.IncidentKind) {
	bar, floor, limit := s.judge.Bar(&l.row), s.floor(c, l), s.judge.Limit(&l.row).BytesPerS
	rate, best, ref := l.rate*allowed.rate, *l.row.BytesPerS, allowed.reference
	switch {
	case 2*rate < floor:
		return 2, results.IncidentSlow
	case ref != nil && l.lost > c.usualLoss():
		return 1, results.IncidentLoss
	case rate < floor && (ref != nil || best < bar.BytesPerS): // without a reference, only if it has never been good
		return 1, results.IncidentSlow
	case ref != nil && best < limit && ref.rate >= limit: // noise did not keep the reference from the limit
		return 1, results.IncidentSlow
	case *l.row.TimeUS.Median > bar.US && l.us/allowed.latency > bar.US:
		return 1, ""
	}
	return 0, ""
}

// decide adds the latest try to a doubt, and reports whether that confirms the fault.
func (s *Survey) decide(c *class, l *link, d *doubt, allowed allowance) bool {
	strikes, kind := s.strikes(c, l, allowed)
	d.strikes, d.dipped = d.strikes+strikes, d.dipped || strikes == 2
	needed := minStrikes
	if c.noise() > 1+s.Threshold && kind != results.IncidentLoss {
		needed *= 2
	}
	if strikes == 0 || d.strikes < needed || time.Since(d.since) < minFault {
		return false
	}
	if s.judge.Bar(&l.row).MissedBy(&l.row) {
		l.Confirmed, l.retried = true, true
	}
	switch rate := l.rate; {
	case kind == results.IncidentLoss:
		l.report(kind, d.since, nil)
		l.ongoing = true
	case kind == results.IncidentSlow && c.Class != expect.InMemory:
		l.report(kind, d.since, &rate)
		l.ongoing = true
	}
	return true
}
