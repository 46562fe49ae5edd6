// Package report lays out the HTML pages of the report and accept commands, and draws their plots.
//
// The plots hold numbers, dates and this package's own words. Their titles and legends are text of the document, so
// that users' text is escaped there and long names can wrap. Plots against size have logarithmic axes, with a place
// for size 0 at the left.
//
// A curve against size is the median over its last 5 launches, with bands to p90, p99 and p99.9. The page has the
// latest acceptance, the latest run of pairs, the latest three burn-ins, and the latest checks of each transport and
// set of hosts. It says what it leaves out to stay small: 10,000 launches of 400 curves give under 1 MB.
package report
