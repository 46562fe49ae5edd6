package cli

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"sync"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/results/ingest"
	"github.com/ginbench/ginbench/internal/results/lease"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/results/store"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/variables"
	"github.com/ginbench/ginbench/internal/run"
	"github.com/ginbench/ginbench/results"
)

var (
	showCommand = command{name: "show", operands: "FILE...", new: newShow,
		summary:  "Print saved results, or the logs of tools such as nccl-tests, in any format.",
		examples: examplesOf("show", []string{"all_reduce_perf.log", "store --format bench"})}
	importCommand = command{name: "import", operands: "FILE... --store DIR", new: newImport,
		summary:  "Add saved results, or other tools' logs, to a store (a folder of results).",
		examples: examplesOf("import", []string{"logs/*.log --store store --label rack=7"})}
)

// eachRecord reads files, folders, and - for standard input. It warns of what it cannot read, and goes on. It ends with
// an error if an argument gave no rows at all.
func (in *invocation) eachRecord(take func(*results.Record) error) error {
	paths := in.operands
	if len(paths) == 0 {
		return usagef("name a file or a folder, or - for standard input")
	}
	rowless := 0
	for _, path := range paths {
		found, err := in.recordsOf(path, take)
		if err != nil {
			return err
		} else if !found {
			rowless++
		}
	}
	if rowless > 0 {
		return usagef("%d of %d files or folders had no results", rowless, len(paths))
	}
	return nil
}

func (in *invocation) recordsOf(path string, take func(*results.Record) error) (found bool, err error) {
	files, inFolder, damaged, absent := store.Files(path)
	read := ingest.ReadFile
	if path == "-" {
		read = func(string) ([]results.Record, error) { return ingest.Read("standard input", os.Stdin) }
	} else if absent != nil {
		files, damaged = nil, append(damaged, store.Damage{Err: absent})
	}
	for _, d := range damaged {
		in.warn(d.Err)
	}
	for _, file := range files {
		records, failure := read(file)
		if failure != nil && !inFolder && len(in.operands) == 1 {
			return false, usage(failure)
		} else if failure != nil {
			in.warn(failure)
		}
		for i := range records {
			record := &records[i]
			settle(record, file)
			for _, warning := range record.Warnings {
				if record.Source != nil {
					in.warn(text.Printable(warning))
				}
			}
			if odd := series.Digest(record, file).OddSizes(); odd != "" {
				in.warn(text.Printable(odd))
			}
			if err := take(record); err != nil {
				return found, err
			}
			found = found || len(record.Results)+len(record.Checks) > 0 || record.Source == nil
		}
	}
	return found, nil
}

// settle makes a checkpoint say what has become of its launch. It keeps its lease only while that is running.
func settle(record *results.Record, file string) {
	state := lease.StateOf(record, file)
	if record.Error = state.Explain(record); !state.IsRunning() {
		record.Lease = nil
	}
}

// shownAs gives a settled record as a format may print it, or nil. Only JSON has a stored record whole, and only
// that and the table can say that a launch is still running.
func (in *invocation) shownAs(f format.Format, record *results.Record) *results.Record {
	if f.Name == "json" && record.Source == nil {
		return record
	}
	record = variables.WithoutSecrets(record)
	switch {
	case record.Lease == nil:
	case f.Name == format.Table.Name:
		record.Status = "running"
	default:
		in.warn("a launch is left out: " + record.Error)
		return nil
	}
	return record
}

type showTool struct {
	tool
	format format.Format
}

func newShow(_ command, flags *pflag.FlagSet) action {
	s := &showTool{format: format.Table}
	addChoice(flags, &s.format, "format", "output format", formatsFor(format.Anything)...)
	return s
}

func (s *showTool) run(in *invocation) (int, error) {
	var held []*results.Record // for the formats that have one header for all
	shown := map[string]bool{}
	err := in.eachRecord(func(record *results.Record) error {
		if record = in.shownAs(s.format, record); record == nil {
			return nil
		}
		if s.format.CountsLaunches {
			id := series.ID(record)
			if shown[id] {
				return nil
			}
			shown[id] = true
		}
		if s.format.WriteAll != nil {
			held = append(held, record)
			return nil
		}
		if s.format.Fits != nil {
			if err := s.format.Fits(record); err != nil {
				return usage(err)
			}
		}
		return s.format.Write(in.stdout, record)
	})
	if held != nil {
		err = cmp.Or(s.format.WriteAll(in.stdout, held...), err)
	}
	return run.ExitOK, err
}

type importTool struct {
	tool
	folder string
	labels labels
}

func newImport(_ command, flags *pflag.FlagSet) action {
	t := &importTool{labels: labels{}}
	flags.StringVar(&t.folder, "store", "", "add the results to the folder `DIR`")
	flags.Var(t.labels, "label", "add this label to each launch that lacks it; may be repeated")
	return t
}

func (t *importTool) run(in *invocation) (int, error) {
	if t.folder == "" {
		return 0, usagef("import needs --store DIR")
	}
	var batch *store.Batch
	var counting sync.Mutex
	added, known, rows, failed := 0, 0, 0, 0
	err := in.eachRecord(func(record *results.Record) error {
		if batch == nil {
			into, err := store.Open(t.folder)
			if err != nil {
				return usage(err)
			}
			batch = into.NewBatch()
		}
		own := record.Labels
		record.Labels = maps.Clone(t.labels)
		maps.Copy(record.Labels, own)
		return batch.Add(record, func(isNew bool) {
			counting.Lock()
			defer counting.Unlock()
			if !isNew {
				known++
				return
			}
			added++
			rows += len(record.Results)
			if record.Status != results.OK {
				failed++
			}
		})
	})
	if batch != nil {
		err = cmp.Or(batch.Wait(), err)
		_, _ = fmt.Fprintf(in.stdout, "records added: %d (rows: %d; failed runs among them: %d); already in the store: %d\n", added, rows, failed, known)
	}
	return run.ExitOK, err
}
