package pairs

import (
	"cmp"
	"slices"
	"time"

	"github.com/ginbench/ginbench/internal/results/expect"
	"github.com/ginbench/ginbench/results"
)

const (
	// A link is confirmed by so many bad tries, of which one at under half the rate counts twice, over so long.
	// Where the noise is above the threshold, it takes twice as many.
	enoughTries, lasting = 4, time.Second
	maxRetries, rest     = 7, lasting / 4
	// A turn of retries takes at most so many steps, and a round has at most so many links tried again.
	maxSteps, maxFollowed = 64, 8
)

// floor is the least rate of a sound try. A link that has too few like it is also held to its own best. The memory of a
// host is judged only at its best, since any other program disturbs that.
func (s *Survey) floor(c *class, l *link) float64 {
	switch bar := s.judge.Bar(&l.row).BytesPerS; {
	case c.Class == expect.InMemory && *l.row.BytesPerS >= bar:
		return 0
	case c.Class == expect.InMemory || s.judge.Compares(c.Class):
		return bar
	default:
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

// followUp tries at once, while a fault may last, the worst of the links that have just had a bad try.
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
		if err := s.confirm(c, all[:min(len(all), maxFollowed)]); err != nil {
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
		for range max(firstControls-len(c.samples), 1) {
			if l := s.control(c, nil); l != nil {
				if _, _, err := s.tryControl(c, l); err != nil {
					return err
				}
			}
		}
		for range 2 { // since better figures raise the bar
			doubted := slices.DeleteFunc(slices.Clone(c.links), func(l *link) bool { return l.judged || l.ongoing || !s.inDoubt(c, l) })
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
			l.Unsteady = l.Unsteady || l.strays >= 3 && 5*l.strays > s.cycles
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
	tries   int  // that count against it
	strayed bool // it was far too slow, with nothing else measured meanwhile
}

// confirm tries links of one class in turn with a control, until each is cleared or confirmed, or the tries run out.
func (s *Survey) confirm(c *class, open []*link) error {
	doubts, first := map[*link]*doubt{}, open[0]
	for _, l := range open {
		doubts[l] = &doubt{since: l.began, strayed: s.Serial && 2*l.rate*c.margin() < s.floor(c, l)}
	}
	for retry, turn := 0, (time.Time{}); retry < maxRetries && len(open) > 0; retry++ {
		time.Sleep(time.Until(turn.Add(rest)))
		turn = time.Now()
		if err := s.try(open, 1+len(open)/maxSteps); err != nil {
			return err
		}
		open = slices.DeleteFunc(open, func(l *link) bool { return !s.inDoubt(c, l) })
		if len(open) == 0 {
			break
		}
		control, dip, lag := s.control(c, open), 1.0, 1.0
		if control != nil {
			var err error
			if dip, lag, err = s.tryControl(c, control); err != nil {
				return err
			}
		}
		margin := c.margin()
		open = slices.DeleteFunc(open, func(l *link) bool { return s.weigh(c, l, doubts[l], dip*margin, lag*margin, control) })
		// Among three hosts a control may share the fault, and is then what tells the host from the link.
		if len(doubts) == 1 && control != nil && control.works() && !control.ongoing && s.isBad(c, control) && control.sharesHost(first) {
			open, doubts[control] = append(open, control), &doubt{since: control.began}
		}
	}
	for _, l := range open {
		l.judged, l.Unsteady = true, l.Unsteady || l.lost > 0
	}
	for l, d := range doubts {
		if d.strayed && !l.ongoing {
			l.strays++
		}
	}
	return nil
}

// weigh counts the latest try against a link if it is bad even when it is allowed so much, and reports whether that
// confirms the link. Without a control, a link that has been sound must fall to under half.
func (s *Survey) weigh(c *class, l *link, d *doubt, dip, lag float64, control *link) bool {
	var kind results.IncidentKind
	bar, floor, rate := s.judge.Bar(&l.row), s.floor(c, l), l.rate
	controlled, limit := control != nil && control.works(), s.judge.Limit(&l.row).BytesPerS
	switch {
	case 2*rate*dip < floor:
		kind, d.tries, d.strayed = results.IncidentSlow, d.tries+2, true
	case l.lost > c.strayLoss() && controlled:
		kind, d.tries = results.IncidentLoss, d.tries+1
	case rate*dip < floor && (controlled || *l.row.BytesPerS < bar.BytesPerS),
		*l.row.BytesPerS < limit && controlled && control.rate >= limit: // noise has not kept the control from it
		kind, d.tries = results.IncidentSlow, d.tries+1
	case *l.row.TimeUS.Median > bar.US && l.us/lag > bar.US:
		d.tries++
	default:
		return false
	}
	enough := enoughTries
	if c.noise() > 1+s.Threshold && kind != results.IncidentLoss {
		enough *= 2
	}
	if d.tries < enough || time.Since(d.since) < lasting {
		return false
	}
	if bar.MissedBy(&l.row) {
		l.Confirmed, l.judged = true, true
	}
	switch {
	case kind == results.IncidentLoss:
		l.report(kind, d.since, nil)
		l.ongoing = true
	case kind == results.IncidentSlow && c.Class != expect.InMemory:
		l.report(kind, d.since, &rate)
		l.ongoing = true
	}
	return true
}
