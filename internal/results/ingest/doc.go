// Package ingest reads records, and other tools' logs as records. It finds the format by content.
//
// The input may be gzipped. It is UTF-8, unless a byte order mark says that it is UTF-16.
//
// # Logs
//
// A log may have any line ending, colours, and debug lines between its rows, or NCCL's inside them. pdsh may have
// interleaved its hosts. Each line may have the prefix of mpirun --tag-output, srun -l, pdsh, kubectl, Docker or
// syslog, or any other that has as many words on each row as on the heading.
//
//   - JSON and CSV are picked out of the log line by line and host by host.
//   - A table without a footer ends at the heading of an unknown one, or where sizes start again below other text.
//   - If every row lacks one cell, it is taken to be the last, with a warning. Among whole rows, such a row is unreadable.
//   - An unreadable row gets a warning with its file and line. After 100 in a table, they are only counted.
//   - A table that shows wrong values fails with [results.FailureWrongData], whatever else went wrong.
//   - It fails with [results.FailureUnfinished] if it has no rows or its last row is cut short, or if it lacks the
//     footer of nccl-tests, the closing rule of perftest or the Final: line of ucx_perftest.
//   - It fails with [results.FailureTooSlow] if it misses a minimum that the tool was given.
//   - It fails with [results.FailureOther] if the tool or its launcher reports an error or a kill.
//   - A failed table keeps its whole rows.
//
// A tool's command line above a table gives the options that the table does not show. One that a shell has traced or
// prompted for was really run. Others may be the listing of a script, and a setting on which they differ is unknown.
//
// # CSV
//
// The header needs test, bytes and mean_us, in any order and letter case. Unknown columns and empty rows are skipped.
// The separator is a comma, a semicolon, a tab or a bar. A file has one decimal mark, which is the first that a time
// or a rate shows beyond doubt, or else a point if the separator is a comma.
//
//   - 1,234 is an error if the decimal mark is not known.
//   - A whole number whose exponent hides digits, such as 1.07E+09, is an error.
//   - A row without a status, such as a total, is left out with a warning.
//   - A date that has two readings, such as 01/02/2026, or none, is an unknown time, with a warning.
//   - A spreadsheet may round the start time, and then the launch no longer matches its JSON.
package ingest
