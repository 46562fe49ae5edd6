package bench

import (
	"testing"
	"time"
)

func TestOnlyRanksThatShareCPUsCutASlowRowShort(t *testing.T) {
	const iteration, aroundARound = 100 * time.Millisecond, 300 * time.Millisecond
	for oversubscribed, want := range map[bool]int64{true: oversubscribedIterations, false: int64(maxTime / iteration)} {
		p := pace{wanted: Automatic, wantedWarmup: Automatic, capacity: 1024, oversubscribed: oversubscribed}
		for o := p.next(); o.iterations > 0; o = p.next() {
			timed := time.Duration(o.iterations) * iteration
			p.wall += timed + aroundARound
			p.observe(o.iterations, float64(timed), 0, o.timed)
		}
		if p.done != want || p.warmed == 0 {
			t.Errorf("oversubscribed %v: %d iterations after %d of warm-up, want %d", oversubscribed, p.done, p.warmed, want)
		}
	}
}
