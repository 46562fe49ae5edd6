package main

import (
	"fmt"
	"os"

	"github.com/ginbench/ginbench/internal/output"
	"github.com/ginbench/ginbench/results"
)

// update changes the record and saves it, and then prints if the format is the table.
func (r *report) update(change func(*results.Record), print func() error) error {
	r.mu.Lock()
	change(&r.record)
	err, printing := r.checkpoint(), r.printer != nil && !r.finished
	r.mu.Unlock()
	if err != nil || !printing {
		return err
	}
	return print()
}

func (r *report) setMemory(domains []results.MemoryDomain) error {
	return r.update(func(record *results.Record) { record.Memory = domains }, func() error { return output.MemoryDomains(os.Stdout, domains) })
}

func (r *report) addCheck(c results.Check) error {
	return r.update(func(record *results.Record) { record.Checks = append(record.Checks, c) }, func() error { return output.CheckLine(os.Stdout, c) })
}

func (r *report) comment(text string) error {
	return r.update(func(*results.Record) {}, func() error {
		_, err := fmt.Println("#", text)
		return err
	})
}

// setPairs replaces the rows, since a pair that is measured again changes its own.
func (r *report) setPairs(rows []results.Row, suspects []results.Suspect) error {
	return r.update(func(record *results.Record) { record.Results, record.Suspects = rows, suspects }, func() error { return nil })
}

func (r *report) ranks() []results.Rank {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.record.Ranks
}
