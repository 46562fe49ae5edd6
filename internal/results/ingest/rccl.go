package ingest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"github.com/ginbench/ginbench/results"
)

// rcclResult is a line of the JSON or CSV that rccl-tests writes with -Z.
type rcclResult struct {
	rcclSubject
	Ranks, GPUsPerRank, GPUs  int // Ranks counts processes; a build without MPI gives only GPUs
	Time, AlgBW, BusBW, Wrong looseNumber
}

// rcclSubject comes once in a run.
type rcclSubject struct {
	Name, Type, Redop string
	NumCycle, InPlace int
	Size              int64
}

// rcclRuns divides results into runs, since files may have been joined.
type rcclRuns struct {
	*input
	all  []*draft
	name string
	seen map[rcclSubject]bool
}

func (r *rcclRuns) add(result rcclResult, line int) error {
	ranks := max(result.GPUs, min(result.Ranks, maxRanks+1)*min(max(result.GPUsPerRank, 1), maxRanks+1), 0)
	result.Name, result.Type = cmp.Or(collectiveNamedIn(result.Name), result.Name), strings.ToLower(strings.TrimSpace(result.Type))
	if result.Name == "" || result.Time.value == nil || result.Size < 0 {
		return errors.New("a result lacks its collective, its size or its time")
	}
	if r.all == nil || r.seen[result.rcclSubject] || result.Name != r.name || ranks != len(r.all[len(r.all)-1].record.Ranks) {
		d := newDraft(r.input, "rccl-tests", line)
		d.template = ncclTemplate()
		d.setRankCount(min(ranks, maxRanks+1))
		r.all, r.name, r.seen = append(r.all, &d), result.Name, map[rcclSubject]bool{}
	}
	r.seen[result.rcclSubject] = true
	row := r.all[len(r.all)-1].addRow()
	row.Test, row.Type, row.Op, row.Bytes, row.InPlace, row.Cycle = result.Name, result.Type, result.Redop, result.Size, result.InPlace != 0, result.NumCycle
	row.TimeUS.Mean, row.BytesPerS, row.BusBytesPerS, row.Wrong = result.Time.value, result.AlgBW.giga(), result.BusBW.giga(), result.Wrong.count()
	return r.checkLimits()
}

func (r *rcclRuns) finished(cutOff bool) (records []results.Record) {
	for i, d := range r.all {
		if cutOff && i == len(r.all)-1 {
			d.failCutOff()
		}
		d.describeCollective(ncclRun{program: d.record.Results[0].Test})
		d.warnOfLoneRank()
		records = append(records, d.finished())
	}
	return records
}

// readRCCLJSON takes an object on each line, or arrays of them.
func readRCCLJSON(in *input, data []byte) ([]results.Record, error) {
	runs, decoder := rcclRuns{input: in}, json.NewDecoder(bytes.NewReader(data))
	var err error
	for inArray := false; err == nil; {
		var result rcclResult
		switch rest := bytes.TrimSpace(data[decoder.InputOffset():]); {
		case len(rest) == 0 && !inArray && runs.all != nil:
			return runs.finished(false), nil
		case len(rest) > 0 && (rest[0] == '[' || rest[0] == ']'):
			inArray = rest[0] == '['
			_, err = decoder.Token()
		default:
			if err = decoder.Decode(&result); err == nil {
				err = runs.add(result, 1)
			}
		}
	}
	if breaksOff(err) && runs.all != nil {
		return runs.finished(true), nil
	}
	return nil, in.errorAt(1+bytes.Count(data[:decoder.InputOffset()], []byte("\n")), damagedJSON(err))
}

func (r *csvReader) readRCCL() ([]results.Record, error) {
	runs, cutOff := rcclRuns{input: r.input}, false
	err := r.eachRow(func(cells []string, line int, isLast bool) (err error) {
		if !startsWithDigit(r.cell(cells, "numcycle")) && r.cell(cells, "size") == "" { // a remark, or the next table's title
			return nil
		}
		if ranks, hasRanks := r.places["ranks"]; hasRanks && len(cells) > r.needed && cells[r.needed] != "" {
			cells = append(cells[:ranks], cells[ranks+1:]...) // older versions have no heading for the nodes
		}
		if cutOff = isLast && r.cell(cells, "#wrong") == "" && runs.all != nil; cutOff {
			return nil
		}
		integer := func(name string) int64 {
			if r.cell(cells, name) == "" && name != "size" {
				return 0
			}
			value, problem := csvCell{text: r.cell(cells, name), decimal: r.decimal}.Integer()
			err = cmp.Or(err, r.cellError(cells, name, problem))
			return value
		}
		number := func(name string) looseNumber {
			value, problem := csvCell{text: r.cell(cells, name), decimal: r.decimal}.Number()
			err = cmp.Or(err, r.cellError(cells, name, problem))
			return looseNumber{known(value)}
		}
		result := rcclResult{
			rcclSubject{r.cell(cells, "collective"), r.cell(cells, "type"), r.cell(cells, "redop"), int(integer("numcycle")), int(integer("inplace")), integer("size")},
			int(integer("ranks")), int(integer("gpusperrank")), int(integer("gpus")), number("time"), number("algbw"), number("busbw"), number("#wrong")}
		if err != nil {
			return err
		}
		return runs.add(result, line)
	})
	return runs.finished(cutOff), err
}
