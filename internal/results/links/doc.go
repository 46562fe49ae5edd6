// Package links judges a record's rows of pairs, and names the fewest causes of what is wrong.
//
// A link must reach the user's limit, or without one its share of what package expect gives it. It must also be no
// slower, by the threshold, than is usual in its class. Latency is compared among links with as many switches on their
// way, and where those are unknown an excess that some more switches explain is allowed.
//
// A class needs 3 links before one can stand out, and between hosts 3 pairs of NICs. With fewer, only dead links and
// those that miss a limit or an expected rate can be named. Where no rate can be expected, a fault that slows most
// links of a class is taken for the norm.
//
// Links that miss the expected rate by under a tenth, and are within a tenth of the others, are blamed on the fabric
// and on no host.
package links
