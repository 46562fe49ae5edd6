package ingest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"strings"

	"github.com/ginbench/ginbench/results"
)

// perftestJSON is what --out_json writes.
type perftestJSON struct {
	Info    map[string]json.RawMessage `json:"test_info"`
	Results *struct {
		MsgSize   int64
		Iters     int64       `json:"n_iterations"`
		Bandwidth looseNumber `json:"BW_average"`
		MsgRate   looseNumber
		Mean      looseNumber `json:"t_avg"`
		Min       looseNumber `json:"t_min"`
		Max       looseNumber `json:"t_max"`
		Median    looseNumber `json:"t_typical"`
		StdDev    looseNumber `json:"t_stdev"`
		P99       looseNumber `json:"percentile_99"`
		P999      looseNumber `json:"percentile_99.9"`
	}
}

func readPerftestJSON(in *input, data []byte) (records []results.Record, err error) {
	for decoder := json.NewDecoder(bytes.NewReader(data)); decoder.More(); {
		var file perftestJSON
		if err := cmp.Or(decoder.Decode(&file), in.checkLimits()); err != nil {
			return nil, in.errorAt(1+bytes.Count(data[:decoder.InputOffset()], []byte("\n")), damagedJSON(err))
		}
		d := newDraft(in, "perftest", 1)
		d.setRankCount(2)
		if file.Results != nil && file.Results.MsgSize > 0 {
			file.readInto(d.addRow())
		}
		records = append(records, d.finished())
	}
	return records, nil
}

var perftestKeys = strings.NewReplacer(" ", "_", "-", "_")

func (f *perftestJSON) readInto(row *results.Row) {
	setting := func(name string) string { return strings.Trim(string(f.Info[perftestKeys.Replace(name)]), `"`) }
	describePerftest(row, strings.NewReplacer("RDMA_", "", "_imm", "_imm", "_", " ").Replace(setting("test")))
	if f.Info["Test with events"] != nil {
		perftestEvents.addTo(row, "on")
	}
	readPerftestSettings(row, setting)
	if f.Info["cuda_device"] != nil {
		row.Options.LocalMemory = "device"
	}
	r := f.Results
	row.Transport, row.Provider, row.Bytes, row.Iters = "verbs", setting("Device"), r.MsgSize, r.Iters
	row.TimeUS = results.Times{Mean: r.Mean.value, Min: r.Min.value, Max: r.Max.value, Median: r.Median.value, StdDev: r.StdDev.value, P99: r.P99.value, P999: r.P999.value}
	if r.MsgRate.value == nil || r.Bandwidth.value == nil {
		return
	}
	row.MsgsPerS = known(scaled(*r.MsgRate.value, 1e6))
	// The file does not say whether --report_gbits was given, but the two units are a factor of 119 apart.
	for _, unit := range []float64{mebibyte, 1e9 / 8} {
		if rate := scaled(*r.Bandwidth.value, unit); math.Abs(math.Log(rate/(*row.MsgsPerS*float64(row.Bytes)))) < math.Log(4) {
			row.BytesPerS = &rate
		}
	}
}
