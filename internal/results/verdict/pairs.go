package verdict

import (
	"fmt"
	"slices"

	"github.com/ginbench/ginbench/internal/results/schema"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

// OfLinks judges the links of a launch of ginbench pairs that ended well. With "cannot tell" it gives the reason.
func OfLinks(links []series.Link) (_ results.Verdict, doubt string) {
	if slices.ContainsFunc(links, func(link series.Link) bool { return link.Suspect }) {
		return results.Rejected, ""
	}
	within, hosts := 0, map[string]bool{}
	for _, link := range links {
		if link.Class() == schema.WithinHosts {
			within++
		} else {
			hosts[link.Hosts[0]], hosts[link.Hosts[1]] = true, true
		}
	}
	switch {
	case len(hosts) == 2:
		return results.CannotTell, "two hosts are too few to compare"
	case len(hosts) > 0 && len(links)-within < 3:
		return results.CannotTell, "there are too few links between hosts to compare"
	case within > 0 && within < 3:
		return results.CannotTell, "there are too few pairs within hosts to compare"
	case slices.ContainsFunc(links, func(link series.Link) bool { return link.TooNoisy }):
		return results.CannotTell, "the figures are too noisy"
	}
	return results.Accepted, ""
}

// OfPairs judges a whole launch of ginbench pairs, and says why in a sentence.
func OfPairs(l *series.Launch) (results.Verdict, string) {
	date := text.Date(l.Time)
	switch ofLinks, doubt := OfLinks(l.Links); {
	case l.Status != results.OK:
		return results.Rejected, fmt.Sprintf("The run of %s did not succeed: %s", date, l.Error)
	case len(l.Suspects) > 0:
		return results.Rejected, fmt.Sprintf("%s on %s.", text.Count(len(l.Suspects), "suspect", "suspects"), date)
	case ofLinks == results.Rejected: // CSV keeps the marks, but not the causes
		return ofLinks, fmt.Sprintf("Suspect pairs on %s.", date)
	case ofLinks == results.CannotTell:
		return ofLinks, fmt.Sprintf("Cannot tell whether a pair was slow on %s: %s.", date, doubt)
	}
	return results.Accepted, fmt.Sprintf("No suspect among %s on %s.", text.Count(len(l.Links), "pair", "pairs"), date)
}
