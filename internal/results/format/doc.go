// Package format writes records: as a table, as CSV, as JSON, in other tools' layouts, and safely to a file.
//
// # CSV
//
// The column hosts names each host once for consecutive ranks, or once for every rank if the hosts have different
// numbers of ranks. The columns took_effect and no_effect list the options that did and did not change what was
// executed. Columns for groups, loads, senders, moe and other rare settings are there only where a row uses them. The
// nics and incidents of a pair and the verdict of accept are written, but are not read back.
//
// # Files
//
// A record replaces its file atomically, so the file is whole even after the writer is killed. A link is followed. A
// device or a pipe gets only the final record.
package format
