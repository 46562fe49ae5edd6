// Package report lays out the HTML pages of the report and accept commands, and draws their plots.
//
// The plots hold numbers, dates and this package's own words. Their titles and legends are text of the document, so
// that users' text is escaped there and long names can wrap. Plots against size have logarithmic axes, with a place
// for size 0 at the left.
package report
