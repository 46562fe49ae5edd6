package schema_test

import (
	"bytes"
	"cmp"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/results/ingest"
	"github.com/ginbench/ginbench/internal/results/schema"
	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/results"
)

// onlyInJSON are the fields of a row that need no entry in the table. None of them is a setting.
var onlyInJSON = []string{"Costs", "Link", "Period", "Probes", "Histogram", "RoundTripsPerOp", "LineRateShare", "Counters"}

// notInKey are the options that alone leave a row's variant as it is.
var notInKey = map[string]string{
	"Options.PutOrder":      "released keys do not have it",
	"Options.StreamBytes":   "it is in the key of the pairs' bandwidth, as its size",
	"Options.Split":         "it is in the term of Group",
	"Options.AutoAlgorithm": "it takes away the term of Algorithm",
}

// fieldsOf gives a row's fields by name, with those of its options and variant one by one.
func fieldsOf(row *results.Row) map[string]reflect.Value {
	all, value := map[string]reflect.Value{}, reflect.ValueOf(row).Elem()
	for _, field := range reflect.VisibleFields(value.Type()) {
		switch name := field.Name; {
		case name == "Options", name == "Variant":
			for _, inner := range reflect.VisibleFields(field.Type) {
				all[name+"."+inner.Name] = value.FieldByName(name).FieldByName(inner.Name)
			}
		case !slices.Contains(onlyInJSON, name):
			all[name] = value.FieldByName(name)
		}
	}
	return all
}

var awkwardWords = []string{"skip", "MOD 8", "=1+1", "'quoted", "-", "none", `a "b", c; d`, "two\n\nlines", "café", "1,234", "0: x"}

// fill gives a variable a random value that is not zero.
func fill(t *testing.T, v reflect.Value, random *rand.Rand) {
	switch pointer := v.Addr().Interface().(type) {
	case *time.Time:
		*pointer = time.Unix(1e9+random.Int64N(1e9), random.Int64N(1e9)).UTC()
	case *map[string]bool:
		*pointer = map[string]bool{"signal": random.IntN(2) == 0, "credit": random.IntN(2) == 0}
	case *[]results.Sender:
		*pointer = []results.Sender{{Rank: 1, Share: random.Float64()}, {Rank: 3, Share: random.Float64(), Starved: random.IntN(2) == 0}}
	case *[]float64:
		*pointer = []float64{1.125, random.Float64()}[:1+random.IntN(2)]
	case *[2]int:
		*pointer = [2]int{random.IntN(8), 8 + random.IntN(8)}
	default:
		fillByKind(t, v, random)
	}
}

func fillByKind(t *testing.T, v reflect.Value, random *rand.Rand) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(awkwardWords[random.IntN(len(awkwardWords))])
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(2 + random.Int64N(1000))
	case reflect.Float64:
		v.SetFloat(float64(1+random.IntN(1e6)) / 1000)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(t, v.Elem(), random)
	case reflect.Struct:
		for i := range v.NumField() {
			fill(t, v.Field(i), random)
		}
	default:
		t.Fatalf("a row has a new field of type %s: give it an entry in fields.go and a case in fill, or list it in onlyInJSON", v.Type())
	}
}

func recordOf(rows ...results.Row) *results.Record {
	return &results.Record{FormatVersion: results.FormatVersion, Status: results.OK, Ranks: []results.Rank{{Host: "ash"}, {Rank: 1, Host: "birch"}}, Results: rows}
}

func asCSV(t *testing.T, record *results.Record) *bytes.Buffer {
	var text bytes.Buffer
	if err := format.CSV(&text, record); err != nil {
		t.Fatal(err)
	}
	return &text
}

func throughCSV(t *testing.T, record *results.Record) *results.Record {
	t.Helper()
	records, err := ingest.Read("in", asCSV(t, record))
	if err != nil {
		t.Fatalf("%v, reading\n%s", err, asCSV(t, record))
	}
	if len(records) != 1 {
		t.Fatalf("%d records, reading\n%s", len(records), asCSV(t, record))
	}
	return &records[0]
}

func TestEveryFieldHasAnEntry(t *testing.T) {
	for name := range fieldsOf(&results.Row{}) {
		row := results.Row{Test: "bw"}
		fill(t, fieldsOf(&row)[name], rand.New(rand.NewPCG(1, 1)))
		if got := throughCSV(t, recordOf(row)).Results; !reflect.DeepEqual(got, []results.Row{row}) {
			t.Errorf("CSV loses %s: give it an entry in fields.go", name)
		}
	}
}

func TestEveryOptionIsInTheKey(t *testing.T) {
	withTerm := map[string]string{"Variant.Credit": "skip", "Options.Route": "lsa"} // what older records imply has none
	for name := range fieldsOf(&results.Row{}) {
		if !strings.Contains(name, ".") || notInKey[name] != "" {
			continue
		}
		var row results.Row
		if value := fieldsOf(&row)[name]; value.Kind() == reflect.String {
			value.SetString(cmp.Or(withTerm[name], "other"))
		} else {
			fill(t, value, rand.New(rand.NewPCG(1, 1)))
		}
		if schema.VariantOf(&row) == (schema.Variant{}) {
			t.Errorf("rows that differ in %s would be compared: give its entry in fields.go a key, or list it in notInKey", name)
		}
	}
}

func TestCSVKeepsEverySettingAndTheKey(t *testing.T) {
	for seed := range uint64(200) {
		random, rows := rand.New(rand.NewPCG(seed, 0)), make([]results.Row, 3)
		for i := range rows {
			fields := fieldsOf(&rows[i])
			for _, name := range slices.Sorted(maps.Keys(fields)) {
				if name == "Test" || random.IntN(3) == 0 {
					fill(t, fields[name], random)
				}
			}
		}
		want := recordOf(rows...)
		want.Status, want.Failure = results.Failed, &results.Failure{Kind: results.FailureWrongData}
		got := throughCSV(t, want)
		if !reflect.DeepEqual(got.Results, rows) {
			t.Fatalf("seed %d: the rows are\n%s\nexpected\n%s", seed, asCSV(t, got), asCSV(t, want))
		}
		if !reflect.DeepEqual(got.Failure, want.Failure) {
			t.Fatalf("seed %d: the failure is %+v", seed, got.Failure)
		}
		for i := range rows {
			if key := series.KeyOf(got, &got.Results[i]); key != series.KeyOf(want, &rows[i]) {
				t.Fatalf("seed %d: row %d has the key %v", seed, i, key)
			}
		}
	}
}

func TestReleasedColumnsKeepTheirOrder(t *testing.T) {
	const released = "test,op,transport,provider,path,engine,signal,credit,bytes,iters,metric,mean_us,min_us,median_us,median_low_us,median_high_us," +
		"stddev_us,p90_us,p99_us,p99_9_us,max_us,bytes_per_s,msgs_per_s,doorbells_per_op,event_mean_us,wrong,warmup_iters,samples,batch,sharing," +
		"queue_depth,contexts,posts,aggregate,bidirectional,local_memory,remote_memory,took_effect,type,count,root,in_place,algorithm,auto_algorithm," +
		"bus_bytes_per_s,straggler,straggler_excess_us,rank_mean_us,rank_waiting_us,touch,unalign,blocking,calls,cycle,row_finished,pair,suspect," +
		"row_error,stream_bytes,launch,format_version,status,error,started,launcher,version,ranks,hosts,group,split,traffic,overlapping,load," +
		"measured_ranks,registration,graph_launches,per_expert_bytes_per_s,per_rank_bytes_per_s,off_host_bytes_per_s,busiest_rank,busiest_ratio," +
		"senders,sender_shares,starved,impact_median,impact_p99,load_bytes_per_s,"
	var row results.Row
	for _, value := range fieldsOf(&row) {
		fill(t, value, rand.New(rand.NewPCG(1, 1)))
	}
	row.Senders[0].Starved = true
	if header, _ := asCSV(t, recordOf(row)).ReadString('\n'); !strings.HasPrefix(header, released) {
		t.Errorf("the header is %s", header)
	}
}

func TestTheReleasedPhrase(t *testing.T) {
	one := 1
	row := results.Row{Algorithm: "ring", InPlace: true, Overlapping: true, Root: &one, Group: &one, Engine: "proxy", Path: "one_gpu", Load: "incast",
		Variant: results.Variant{Signal: "strong", Credit: "skip"},
		Options: results.Options{Sharing: "cta", QueueDepth: 64, Contexts: 2, Posts: 3, Aggregate: true, Bidirectional: true, LocalMemory: "device",
			RemoteMemory: "host", PutOrder: "relaxed", Touch: true, Unalign: 4, Blocking: 2, Calls: 5, Split: "MOD 8", Traffic: "spread 0.5",
			MeasuredRanks: 6, Registration: "local", GraphLaunches: 7}}
	const want = "within hosts, ring, in place, overlapping, root 1, group 1 of MOD 8, strong, credits skipped, proxy, one_gpu, spread 0.5, " +
		"measured ranks 6, under incast, local registration, graph launches 7, device to host memory, sharing cta, depth 64, contexts 2, posts 3, " +
		"aggregated, both ways, touched, unalign 4, blocking 2, calls 5"
	if got := schema.VariantOf(&row).With(schema.Hosts, schema.WithinHosts).String(); got != want {
		t.Errorf("the phrase is %q", got)
	}
}

// The key of a pair says whether its ranks share a host.
func TestCSVKeepsEachRanksHost(t *testing.T) {
	for _, hosts := range []string{"a a b b", "a a a b", "a b a b", "a b b c c c"} {
		record := recordOf(results.Row{Test: "pairs"})
		record.Ranks = nil
		for rank, host := range strings.Fields(hosts) {
			record.Ranks = append(record.Ranks, results.Rank{Rank: rank, Host: host})
		}
		if got := throughCSV(t, record).Ranks; !reflect.DeepEqual(got, record.Ranks) {
			t.Errorf("%s: %+v", hosts, got)
		}
	}
}
