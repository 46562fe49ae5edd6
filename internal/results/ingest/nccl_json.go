package ingest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ginbench/ginbench/results"
)

// looseNumber is a number that may be quoted, as "nan" and the root are.
type looseNumber struct{ value *float64 } // nil if it is unknown

func (n *looseNumber) UnmarshalJSON(data []byte) error {
	text := strings.Trim(string(data), `" `)
	if text == "null" || text == "" || text == "-1" {
		return nil
	}
	value, ok := parseFigure(text)
	if !ok {
		return fmt.Errorf("%.40s is not a figure", data)
	}
	n.value = known(value)
	return nil
}

func (n looseNumber) giga() *float64 {
	if n.value == nil {
		return nil
	}
	return known(scaled(*n.value, 1e9))
}

func (n looseNumber) count() *int64 {
	if n.value == nil {
		return nil
	}
	return pointerTo(int64(min(*n.value, 1e18)))
}

type ncclJSONConfig struct {
	NThreads, NGPUs int
	Warmup          *int64 `json:"warmup_iters"`
	Iters           int64  `json:"iterations"`
	Calls           int    `json:"aggregated_iterations"`
	Graph           int    `json:"graph"`
	Blocking        string `json:"blocking_collectives"`
	Devices         []struct {
		Rank, Group, PID, Device int
		Hostname                 string
		Address                  string `json:"device_hex"`
		Name                     string `json:"device_info"`
	}
}

type ncclJSONPlacement struct {
	Time    looseNumber `json:"time"`
	CPUTime looseNumber `json:"cpu_time"`
	AlgBW   looseNumber `json:"alg_bw"`
	BusBW   looseNumber `json:"bus_bw"`
	Wrong   looseNumber `json:"nwrong"`
}

type ncclJSONIterations struct {
	Min    looseNumber `json:"min_us"`
	Max    looseNumber `json:"max_us"`
	Median looseNumber `json:"p50_us"`
	P99    looseNumber `json:"p99_us"`
	StdDev looseNumber `json:"stdev_us"`
}

type ncclJSONLine struct {
	Size, Count          *int64
	Type, Redop          string
	Root                 looseNumber
	Iters                int64              `json:"actual_iterations"`
	OutOfPlace           *ncclJSONPlacement `json:"out_of_place"`
	InPlace              *ncclJSONPlacement `json:"in_place"`
	OutOfPlaceIterations ncclJSONIterations `json:"out_of_place_per_iter"`
	InPlaceIterations    ncclJSONIterations `json:"in_place_per_iter"`
}

type ncclJSONVerdict struct{ Okay json.RawMessage }

func (v *ncclJSONVerdict) failed() bool { return v != nil && bytes.Contains(v.Okay, []byte("false")) }

// ncclJSON is what -J writes, without the environment, which may hold secrets.
type ncclJSON struct {
	Start       string `json:"start_time"`
	End         string `json:"end_time"`
	Args        []string
	Version     *int `json:"nccl_version"`
	Config      ncclJSONConfig
	Results     []ncclJSONLine
	OutOfBounds *ncclJSONVerdict `json:"out_of_bounds"`
	Bandwidth   *ncclJSONVerdict `json:"average_bus_bandwidth"`
	Misspelled  *ncclJSONVerdict `json:"average_bus_bandwidith"`
}

func readNCCLJSON(in *input, b *block) (records []results.Record, err error) {
	decoder := json.NewDecoder(bytes.NewReader(b.data))
	for err == nil && (records == nil || continuesJSON(b.data[decoder.InputOffset():])) {
		var file ncclJSON
		start, d := int(decoder.InputOffset()), newDraft(in, "nccl-tests", b.lines[0])
		err = decoder.Decode(&file)
		fault := err
		if breaksOff(err) {
			d.failCutOff()
			fault = json.Unmarshal(wholePart(b.data[start:]), &file)
		}
		fault = cmp.Or(fault, file.readInto(&d))
		if fault != nil {
			return nil, in.errorAt(b.lineAt(start+faultIn(b.data[start:], fault)), damagedJSON(fault))
		}
		records = append(records, d.finished())
	}
	return records, nil
}

// wholePart closes a file that a crash has cut short after its last whole member or result, so that it keeps its rows.
func wholePart(data []byte) []byte {
	decoder, end, closing := json.NewDecoder(bytes.NewReader(data)), int64(0), "{}"
	skipValue := func(closedBy string) bool {
		if decoder.Decode(&json.RawMessage{}) != nil {
			return false
		}
		end, closing = decoder.InputOffset(), closedBy
		return true
	}
	_, err := decoder.Token() // {
	for err == nil {
		if key, _ := decoder.Token(); key == "results" {
			_, _ = decoder.Token() // [
			for decoder.More() && skipValue("]}") {
			}
			_, err = decoder.Token() // ]
		} else if !skipValue("}") {
			break
		}
	}
	return slices.Concat(data[:end], []byte(closing))
}

func (f *ncclJSON) readInto(d *draft) error {
	parse := func(text string) (when time.Time) {
		if text != "" {
			when, _ = csvCell{text: text, warn: d.warnOfTable}.Time()
		}
		return when
	}
	d.record.Started, d.record.Finished, d.record.Command = parse(f.Start), parse(f.End), f.Args
	if f.Version != nil {
		d.setLibrary("nccl", ncclVersion(*f.Version))
	}
	var run ncclRun
	if len(f.Args) > 0 {
		run.program, run.said.commands = f.Args[0], []command{{program: "_perf", args: f.Args[1:]}}
	}
	// The list has only the first GPU of each process.
	each := max(min(f.Config.NThreads, maxRanks), 1) * max(min(f.Config.NGPUs, maxRanks), 1)
	if devices := f.Config.Devices; len(devices) > 1 && devices[1].Rank == devices[0].Rank+1 {
		each = 1
	}
	if d.ranks+each*len(f.Config.Devices) > maxRanks {
		return errTooManyRanks
	}
	for _, gpu := range f.Config.Devices {
		d.addRank(results.Rank{Rank: gpu.Rank, Host: gpu.Hostname, PID: gpu.PID, GPU: &results.GPU{Ordinal: gpu.Device, PCI: gpu.Address, Name: strings.TrimSpace(gpu.Name)}})
		for i := 1; i < each; i++ {
			d.addRank(results.Rank{Rank: gpu.Rank + i, Host: gpu.Hostname, PID: gpu.PID, GPU: &results.GPU{Ordinal: gpu.Device + i, Name: unknown}})
		}
		run.groups = max(run.groups, gpu.Group+1)
	}
	run.graph = f.Config.Graph > 0
	d.template = ncclTemplate()
	d.template.WarmupIters, d.template.Options.Calls = f.Config.Warmup, f.Config.Calls
	if f.Config.Blocking == "true" {
		d.template.Options.Blocking = 1
	}
	for _, l := range f.Results {
		if l.Size == nil || *l.Size < 0 {
			return errors.New("a result has no size")
		}
		if l.OutOfPlace == nil && l.InPlace == nil {
			d.fail(results.FailureOther, fmt.Sprintf("the result for %d bytes has no figures", *l.Size))
		}
		l.Iters = cmp.Or(l.Iters, f.Config.Iters)
		l.addRow(d, &run, l.OutOfPlace, &l.OutOfPlaceIterations, false)
		l.addRow(d, &run, l.InPlace, &l.InPlaceIterations, true)
	}
	switch bandwidth := cmp.Or(f.Bandwidth, f.Misspelled); {
	case f.OutOfBounds.failed():
		d.failWrongData("some are out of bounds")
	case bandwidth.failed():
		d.failTooSlow()
	case f.OutOfBounds == nil && bandwidth == nil:
		d.failCutOff()
	}
	d.describeCollective(run)
	d.warnOfLoneRank()
	return nil
}

// addRow adds that of one placement, if the line has it.
func (l *ncclJSONLine) addRow(d *draft, run *ncclRun, p *ncclJSONPlacement, each *ncclJSONIterations, inPlace bool) {
	if p == nil {
		return
	}
	row := d.addRow()
	row.Bytes, row.Count, row.Type, row.Op, row.InPlace, row.Iters = *l.Size, l.Count, l.Type, l.Redop, inPlace, l.Iters
	if root := l.Root.value; root != nil && *root <= maxRanks {
		row.Root = pointerTo(int(*root))
	}
	row.TimeUS = results.Times{Mean: cmp.Or(p.Time.value, p.CPUTime.value), Min: each.Min.value, Max: each.Max.value,
		Median: each.Median.value, P99: each.P99.value, StdDev: each.StdDev.value}
	row.BytesPerS, row.BusBytesPerS, row.Wrong = p.AlgBW.giga(), p.BusBW.giga(), p.Wrong.count()
	run.cpuTime = run.cpuTime || p.CPUTime.value != nil
}
