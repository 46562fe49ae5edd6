package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/export"
	"github.com/ginbench/ginbench/internal/ingest"
	"github.com/ginbench/ginbench/internal/output"
	"github.com/ginbench/ginbench/internal/series"
	"github.com/ginbench/ginbench/internal/store"
	"github.com/ginbench/ginbench/results"
)

var (
	showCommand = command{name: "show", operands: "FILE...", newTool: func() tool { return &showTool{format: "table"} },
		summary:  "Print records, or other tools' logs, in any format.",
		examples: examplesOf("show", []string{"all_reduce_perf.log", "store --format bench"})}
	importCommand = command{name: "import", operands: "FILE... --store DIR", newTool: func() tool { return &importTool{labels: labels{}} },
		summary:  "Add records, or other tools' logs, to a store.",
		examples: examplesOf("import", []string{"logs/*.log --store store --label rack=7"})}
)

// eachRecord reads files, folders, and - for standard input. It names what it cannot read and goes on, and
// then ends with an error, unless that was only a file in a folder that has others.
func eachRecord(paths []string, take func(*results.Record) error) error {
	if len(paths) == 0 {
		return usagef("name a file or a folder, or - for standard input")
	}
	rowless := 0
	for _, path := range paths {
		found, err := recordsOf(path, take)
		if err != nil {
			return err
		} else if !found {
			rowless++
		}
	}
	if rowless > 0 {
		return usagef("%d of %d arguments gave no rows", rowless, len(paths))
	}
	return nil
}

func recordsOf(path string, take func(*results.Record) error) (found bool, err error) {
	files, _, damaged, absent := store.Files(path)
	read := ingest.ReadFile
	if path == "-" {
		read = func(string) ([]results.Record, error) { return ingest.Read("standard input", os.Stdin) }
	} else if absent != nil {
		files, damaged = nil, append(damaged, store.Damage{Err: absent})
	}
	for _, d := range damaged {
		warnf("%v", d.Err)
	}
	for _, file := range files {
		records, failure := read(file)
		if failure != nil {
			warnf("%v", failure)
		}
		for i := range records {
			record := &records[i]
			for _, warning := range record.Warnings {
				if record.Source != nil {
					warnf("%s", output.Printable(warning))
				}
			}
			if err := take(record); err != nil {
				return found, err
			}
			found = found || len(record.Results)+len(record.Checks) > 0 || record.Source == nil
		}
	}
	return found, nil
}

type showTool struct{ format string }

func (s *showTool) addFlags(flags *pflag.FlagSet) {
	addChoice(flags, &s.format, "format", "what to print", append(slices.Clone(benchmarkFormats), "junit")...)
}

func (s *showTool) run(paths []string) (int, error) {
	var held []*results.Record // for the formats that have one header for all
	shown := map[string]bool{}
	err := eachRecord(paths, func(record *results.Record) error {
		if s.format == "bench" || s.format == "prometheus" { // whose readers count launches
			id := series.ID(record)
			if shown[id] {
				return nil
			}
			shown[id] = true
		}
		if s.format == "csv" || s.format == "prometheus" {
			held = append(held, record)
			return nil
		}
		return writeRecords(os.Stdout, s.format, record)
	})
	if held != nil {
		err = cmp.Or(writeRecords(os.Stdout, s.format, held...), err)
	}
	return exitOK, err
}

// writeRecords takes several only for csv and prometheus.
func writeRecords(w io.Writer, format string, records ...*results.Record) error {
	switch format {
	case "json":
		return output.JSON(w, records[0])
	case "csv":
		return output.CSV(w, records...)
	case "junit":
		return output.JUnit(w, records[0])
	case "bench":
		return export.Bench(w, records[0])
	case "prometheus":
		return export.Prometheus(w, records...)
	case "nccl":
		if err := output.FitsNCCL(records[0]); err != nil {
			return usageError{err}
		}
		return output.WholeNCCL(w, records[0])
	}
	return output.WholeTable(w, records[0])
}

type importTool struct {
	folder string
	labels labels
}

func (t *importTool) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&t.folder, "store", "", "the `DIR` to add them to")
	flags.Var(t.labels, "label", "add a label to each record that lacks it; may be repeated")
}

func (t *importTool) run(paths []string) (int, error) {
	if t.folder == "" {
		return 0, usagef("import needs --store DIR")
	}
	var batch *store.Batch
	var counting sync.Mutex
	added, known, rows, failed := 0, 0, 0, 0
	err := eachRecord(paths, func(record *results.Record) error {
		if batch == nil {
			into, err := store.Open(t.folder)
			if err != nil {
				return usageError{err}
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
			} else if added, rows = added+1, rows+len(record.Results); record.Status != results.OK {
				failed++
			}
		})
	})
	if batch != nil {
		err = cmp.Or(batch.Wait(), err)
		fmt.Printf("records added: %d (rows: %d; failed runs among them: %d); already in the store: %d\n", added, rows, failed, known)
	}
	return exitOK, err
}
