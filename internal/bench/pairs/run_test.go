package pairs_test

import (
	"strings"
	"testing"
	"time"

	"github.com/ginbench/ginbench/internal/bench/pairs"
	"github.com/ginbench/ginbench/internal/results/links"
	"github.com/ginbench/ginbench/internal/sys"
	"github.com/ginbench/ginbench/internal/testing/transporttest"
	"github.com/ginbench/ginbench/internal/transport/fabric"
	"github.com/ginbench/ginbench/results"
)

type recording struct {
	said     string
	rows     []results.Row
	suspects []results.Suspect
	counts   []int // of the rows, at each call
}

func (r *recording) Note(note string)    { r.said += note + "\n" }
func (r *recording) Warn(warning string) { r.said += warning + "\n" }
func (*recording) SetSubject(string)     {}
func (*recording) Progress(float64)      {}

func (r *recording) SetPairs(rows []results.Row, suspects []results.Suspect) {
	r.rows, r.suspects, r.counts = rows, suspects, append(r.counts, len(rows))
}

// damaging is a transport whose puts to one peer lose their last byte.
type damaging struct {
	fabric.Domain
	peer int32
}

func (d damaging) Endpoint(depth int) (fabric.Endpoint, error) {
	endpoint, err := d.Domain.Endpoint(depth)
	return damagingEndpoint{endpoint, d.peer}, err
}

type damagingEndpoint struct {
	fabric.Endpoint
	peer int32
}

func (e damagingEndpoint) Post(ops []fabric.Op) (int, error) {
	ops = append([]fabric.Op(nil), ops...)
	for i := range ops {
		if ops[i].Kind == fabric.Put && ops[i].Peer == e.peer {
			ops[i].Bytes--
		}
	}
	return e.Endpoint.Post(ops)
}

// onThreeRanks has rank 1 damage what it sends to a peer. The ranks say that they share a CPU, so that no
// pair is judged by its speed.
func onThreeRanks(damagedPeer int32, recorder *recording) (*pairs.Survey, error) {
	fake, clock := &transporttest.Fake{}, sys.MeasureClock()
	crowded := results.Rank{Host: "localhost", Yields: true, CPUs: []int{0}, AllowedCPUs: "0"}
	survey := &pairs.Survey{Ranks: []results.Rank{crowded, crowded, crowded}}
	return survey, transporttest.RunRanks(3, time.Minute, func(job *transporttest.Job) error {
		domain, _ := fake.Open(job)
		if job.Rank() == 1 {
			domain = damaging{domain, damagedPeer}
		}
		return pairs.Run(pairs.Setup{Job: job, Lanes: []fabric.Domain{domain}, Clock: clock, SharesCPU: true, Survey: survey},
			pairs.Options{Bytes: 256, RoundTrips: 10, Terms: links.Terms{Threshold: 0.3}, Timeout: 30 * time.Second}, recorder)
	})
}

func TestRunMeasuresEveryPair(t *testing.T) {
	var r recording
	if found, err := onThreeRanks(-1, &r); err != nil || len(r.suspects) != 0 || len(r.rows) != 3 || !strings.Contains(r.said, "one at a time") {
		t.Fatalf("found %+v, %v: %+v", found, err, r)
	}
	for i, pair := range [][2]int{{0, 1}, {0, 2}, {1, 2}} {
		if row := r.rows[i]; *row.Pair != pair || row.Transport != "fake" || row.Iters != 10 || *row.TimeUS.Median <= 0 || *row.BytesPerS <= 0 {
			t.Errorf("pair %v has %+v", pair, row)
		}
	}
}

func TestRunNamesALinkThatDamagesData(t *testing.T) {
	var r recording
	found, err := onThreeRanks(2, &r)
	if err != nil || found.WrongData() == nil || len(r.suspects) != 1 || len(r.rows) != 3 {
		t.Fatalf("found %+v, %v: %+v", found, err, r)
	}
	if r.rows[0].Error+r.rows[1].Error != "" || !strings.Contains(r.suspects[0].Reason, "rank 1 (host localhost) and rank 2") {
		t.Errorf("%+v", r)
	}
}

func TestRunRecordsItsRowsAsItGoes(t *testing.T) {
	var r recording
	if _, err := onThreeRanks(-1, &r); err != nil {
		t.Fatal(err)
	}
	if r.counts[0] != 1 {
		t.Errorf("it recorded %v rows", r.counts)
	}
}
