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
//
// # Settings of other tools
//
// A setting that has no field of its own goes into the row's engine as it is typed, such as -W 8. A log that does not
// show an option is taken to have left it at its default.
//
//   - The output of nccl-tests and rccl-tests shows CUDA graphs, -C, -m, -u, -z and split groups. Their command line
//     gives -a, -R, -D, -V, -H, -x, -y, -Y, -F, -E and --cumask.
//   - OSU's output shows non-blocking collectives, datatypes and synchronization. Its command line gives the operands
//     H, D and M, and -W, -b, -t, -k, -l, -q, -N, -r and -a. If the title of a test between two ranks names an
//     accelerator, and nothing says where the buffers are, the memory is unknown.
//   - perftest's output shows the connection type, queue pairs, dual port, SRQ, events, post list and CQ moderation,
//     and for bandwidth the TX depth and the inline size. Its command line gives -m, -I, -Q, -o, -r, -C, --reversed,
//     --data_validation, and the options for the traffic class, pacing, posting and memory. Any message about a GPU
//     buffer means device memory.
//   - ucx_perftest's output shows the memory, layout, window and header size. Its command line gives -t, -m, -D, -O,
//     -H, -T, -M, -x, -E, -U, -C, -e, -W, -A, -r, -i, -l, -o, -B and -z.
//
// # What a log leaves unsaid
//
//   - nccl-tests does not always name its collective. The name then comes from a command line, or with a warning from
//     the figures or the file's name. Failing those, it is "collective". The listed ranks are held against nGpus and
//     the ratio of busbw to algbw, and if they disagree the number is inferred or unknown. The layout with an error
//     column leaves Wrong nil.
//   - OSU prints no number of ranks for a collective. It comes from an mpirun or srun line, or from Intel MPI's list.
//     In the full format, the minimum and the maximum are the means of the fastest and the slowest rank. The size of
//     osu_allgather and osu_alltoall is one rank's block, and with -D it is what is transmitted. A non-blocking
//     collective's time is its Pure Comm.
//   - Without the server's output, the size of ucx_perftest comes from its two rates. The op is then the name in a
//     batch file or after -t, and _lat, _bw or _mr in that name tells the test.
//   - A launch started at the timestamp before its table, or at that of -S or -J, in UTC if there is no zone. A log
//     without one is dated by its file.
//
// # Whose failure it is
//
// A task that dies just below a whole table without a footer fails that table. A failure is taken to be another
// program's after five lines of ordinary text, a shell's prompt or trace, or word of a program that could not start. An
// srun error that does not say that a task ended is only a warning, if rows or a footer follow it or the sweep has
// reached 1M.
//
// Damaged JSON or CSV among other results gives a failed record without rows. Alone it is an error.
//
// JSON may nest 10,000 levels. Beyond its first MiB, a file must have 64 bytes for each row, 16 for each rank or the
// like, and 4 for each other entry of a list, so that a small file cannot claim much memory.
//
// # Names of rows
//
//   - A line of nccl-tests gives two rows, out of place and in place, with the metric mean_of_ranks unless -a says
//     otherwise. Its GIN tests are pingpong, ping and bw, and print bandwidth in MiB/s.
//   - osu_latency is pingpong, and osu_bw, osu_bibw and osu_mbw_mr are bw, all with the op send_recv. osu_put_latency
//     and its like are ping. OSU's collectives have the metric mean_of_ranks.
//   - ucx_perftest is pingpong, ping or bw, with an op such as tag, am or put.
//   - ib_write_lat and ib_send_lat are pingpong, ib_read_lat and ib_atomic_lat are ping, and ib_*_bw is bw. The op is
//     perftest's verb. The message rate of an --out_json file tells the unit of its bandwidth.
package ingest
