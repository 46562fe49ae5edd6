package ingest

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/ginbench/ginbench/internal/results/series"
	"github.com/ginbench/ginbench/internal/sys/bounded"
	"github.com/ginbench/ginbench/results"
)

const (
	perftestRule = "------------------------\n"
	perftestRow  = " 4096 1000 0.00 32.77 1.000000"
	perftestHead = perftestRule + "  RDMA_Write BW Test\n Dual-port : OFF\t\tDevice : mlx5_2\n Number of qps : 1\n TX depth : 128\n CQ Moderation : 1\n Max inline data : 0[B]\n" +
		perftestRule + " #bytes #iterations BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps]\n"
	perftestWhole = perftestHead + perftestRow + "\n" + perftestRule
	perftestFile  = `{"test_info": {"test": "RDMA_Write_BW_Test", "Dual_port": "OFF", "Number_of_qps": 1, "Connection_type": "RC", "TX_depth": 128},
"results": {"MsgSize": 4096, "n_iterations": 1000, "BW_average": 32.77, "MsgRate": 1.000000}}`
	osuOnGPUs = "# OSU MPI-CUDA Bandwidth Test v7.5\n# Size Bandwidth (MB/s)\n8 2.50\n"
	rcclLine  = `{"numCycle":0, "name":"ReduceScatter", "nodes":2, "ranks":2, "ranksPerNode":1, "gpusPerRank":4, "size":8000, "type":"half", "redop":"max", "inPlace":1, "time":2.0, "algBw":4.0, "busBw":3.5, "wrong":"0"}`
	rcclCSV   = "numCycle, collective, ranks, rankspernode, gpusperrank, size, type, redop, inplace, time, algbw, busbw, #wrong\n" +
		`0, "ReduceScatter", 2, 2, 1, 4, 8000, "half", "max", 1, 2.0, 4.0, 3.5, "0"` + "\n"
)

func TestAToolsVerdictSurvives(t *testing.T) {
	const ok = results.FailureKind("")
	for name, c := range map[string]struct {
		text string
		want []results.FailureKind
	}{
		"validation":           {perftestWhole + "VALIDATION: FAILED - 2 error(s)\n", []results.FailureKind{results.FailureWrongData}},
		"passed":               {perftestWhole + "VALIDATION: PASSED - 2 chunks\n", []results.FailureKind{ok}},
		"a limit":              {perftestWhole + "Error: Msg rate  is below msg_rate limit\n" + perftestWhole, []results.FailureKind{results.FailureTooSlow, ok}},
		"a limit, in the row":  {perftestHead + perftestRow + "Error: BW result is below bw limit\n\n" + perftestRule, []results.FailureKind{results.FailureTooSlow}},
		"cut, then another":    {perftestHead + perftestRow + "\n" + perftestWhole, []results.FailureKind{results.FailureUnfinished, ok}},
		"cut, then a prompt":   {perftestHead + perftestRow + "\n$ mpirun x\n" + perftestRule, []results.FailureKind{results.FailureUnfinished}},
		"two whole":            {perftestWhole + perftestWhole, []results.FailureKind{ok, ok}},
		"endless":              {perftestHead + strings.Repeat(perftestRow+"\n", 3) + "^C\n", []results.FailureKind{ok}},
		"endless, but broken":  {perftestHead + strings.Repeat(perftestRow+"\n", 3) + "poll CQ failed -1\n", []results.FailureKind{results.FailureOther}},
		"rccl's wrong values":  {strings.Replace(rcclLine, `"0"`, `"5"`, 1), []results.FailureKind{results.FailureWrongData}},
		"rccl's wrong CSV":     {strings.Replace(rcclCSV, `"0"`, `"5"`, 1), []results.FailureKind{results.FailureWrongData}},
		"rccl's open array":    {"[\n" + rcclLine + ",\n", []results.FailureKind{results.FailureUnfinished}},
		"rccl's cut line":      {rcclLine + "\n" + rcclLine[:30], []results.FailureKind{results.FailureUnfinished}},
		"rccl's cut CSV":       {rcclCSV + `0, "ReduceScatter", 2, 2, 1, 4, 16000, "half", "max", 1, 2.`, []results.FailureKind{results.FailureUnfinished}},
		"rccl's joined files":  {rcclLine + "\n" + rcclLine, []results.FailureKind{ok, ok}},
		"nccl-tests' time-out": {ncclHeading + "8 2 float sum -1 4.0 1.00 1.00 0 4.0 1.00 1.00 0\nash: Test timeout (5s) common.cu:1\n" + ncclFooter, []results.FailureKind{results.FailureOther}},
	} {
		var got []results.FailureKind
		for _, record := range mustRead(t, c.text) {
			got = append(got, ok)
			if record.Failure != nil {
				got[len(got)-1] = record.Failure.Kind
			}
			if len(record.Results) == 0 {
				t.Errorf("%s: the rows are lost", name)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: %q, expected %q", name, got, c.want)
		}
	}
}

// The texts of a group have one key, which no other group has.
func TestOnlyLikeRunsShareAKey(t *testing.T) {
	nccl, ucx := fixture(t, "nccl.log"), fixture(t, "ucx.log")
	_, client, _ := strings.Cut(ucx, "+--------------+")
	stream := strings.Replace(ucx, "match latency", "match bandwidth", 1)
	window := func(log, size string) string {
		return strings.Replace(log, "| Message", "| Window size: "+size+" |\n| Message", 1)
	}
	withArgs := func(args string) string {
		return strings.Replace(fixture(t, "nccl.json"), `"-b"`, `"`+strings.ReplaceAll(args, " ", `","`)+`","-b"`, 1)
	}
	groups := [][]string{
		{nccl, "+ all_reduce_perf -b 8 -a 1 -R 0 --memory 1 | tee -a 3\n" + nccl, "+ all_reduce_perf -a 3\n+ all_reduce_perf\n" + nccl},
		{"+ all_reduce_perf -a 3\n" + nccl, "Running all_reduce_perf\nsrun all_reduce_perf \\\n --aver=3\n" + nccl},
		{"all_reduce_perf -a 3\nall_reduce_perf -a 1\n" + nccl},
		{"+ all_reduce_perf -y managed\n" + nccl, "+ all_reduce_perf -Y managed\n" + nccl},
		{fixture(t, "nccl.json"), withArgs("-n 5")},
		{withArgs("-R 2"), withArgs("-R2"), withArgs("-R 1 --local_register 2")},
		{withArgs("-R 1")}, {withArgs("-a 2")}, {withArgs("-D 1")}, {withArgs("-x 2")}, {withArgs("-z 2")}, {withArgs("-u 1")},
		{osuOnGPUs, "osu_bw H D\nosu_bw D D\n" + osuOnGPUs},
		{"$ mpirun -n 2 osu_bw -d cuda H D\n" + osuOnGPUs, strings.Replace(osuOnGPUs, "# Size", "# Send Buffer on HOST (H) and Receive Buffer on DEVICE (D)\n# Size", 1)},
		{"+ osu_bw D D\n" + osuOnGPUs, "+ osu_bw -W 64 D D\n" + osuOnGPUs},
		{"+ osu_bw -W 8 D D\n" + osuOnGPUs},
		{perftestWhole, perftestFile, "+ ib_write_bw -d mlx5_2 --report_gbits\n" + perftestWhole},
		{strings.Replace(perftestWhole, "128", "4", 1), strings.Replace(perftestFile, "128", "4", 1)},
		{strings.Replace(perftestWhole, "OFF", "ON", 1), strings.Replace(perftestFile, "OFF", "ON", 1)},
		{strings.Replace(perftestWhole, "0[B]", "64[B]", 1), "+ ib_write_bw -I 64\n" + perftestWhole},
		{"+ ib_write_bw --rate_limit=10\n" + perftestWhole},
		{"+ ucx_perftest -T 4\n" + ucx}, {window(ucx, "8")},
		{window(ucx, "1"), ucx}, {window(ucx, "32")}, {stream, window(stream, "32"), "+ ucx_perftest -O 32\n" + stream},
		{window(stream, "1"), "+ ucx_perftest -O 1\n" + stream}, {"+ ucx_perftest -l\n" + ucx},
		{"+ osu_bw -t 9 D D\n" + osuOnGPUs, "+ osu_bw --num-test-calls 9 D D\n" + osuOnGPUs},
		{"+ ib_write_bw -C\n" + perftestWhole}, {"+ ib_write_bw --tclass=106\n" + perftestWhole},
		{strings.Replace(perftestWhole, " CQ", " Recv Post List : 4\n CQ", 1), strings.Replace(perftestFile, `"TX`, `"Recv_Post_List": 4, "TX`, 1)},
		{client}, {"+ ucx_perftest ash -t tag_lat\n" + client}, {"+ ucx_perftest ash -t ucp_put_lat\n" + client},
		{rcclLine, "[" + rcclLine + "]", rcclCSV, strings.Replace(rcclCSV, "ranks,", "nodes, ranks,", 1)},
	}
	groupOf := map[series.Key]int{}
	for group, texts := range groups {
		for i, text := range texts {
			record := &mustRead(t, text)[0]
			key := series.KeyOf(record, &record.Results[0])
			other, seen := groupOf[key]
			if seen && other != group {
				t.Errorf("groups %d and %d share the key %v", other, group, key)
			}
			if !seen && i > 0 {
				t.Errorf("text %d of group %d has a key of its own: %v", i, group, key)
			}
			groupOf[key] = group
		}
	}
}

func TestFiguresOfOtherToolsFiles(t *testing.T) {
	const rccl = "ok 1: reduce_scatter max half on nccl, 8 ranks (library, in place, device memory), 8000 bytes mean_of_ranks mean=2 B/s=4000000000"
	const write = "ok 1: bw write on verbs, 2 ranks, 4K bytes stream_iteration B/s="
	for text, want := range map[string]string{
		rcclLine: rccl, rcclCSV: rccl, strings.NewReplacer(",", ";", ".", ",").Replace(rcclCSV): rccl,
		perftestFile: write + "4096250000",
		strings.Replace(perftestFile, "32.77", "3906.25", 1): write + "4096000000",
		`{"test_info": {"test": "RDMA_Write_imm_Latency_Test", "cuda_device": 0}, "results": {"MsgSize": 2, "t_avg": 1.5, "t_typical": 1.25, "percentile_99": 3}}`: "ok 1: pingpong write_imm on verbs, 2 ranks (device memory), 2 bytes half_round_trip mean=1.5 median=1.25 p99=3",
		"b;iterations;typical_lat;avg_lat;overall_lat\nx;100;1;61.04;1000000;\n":                                                                                   "ok 1: ucx_perftest x on ucx, 2 ranks, 64 bytes  mean=1 B/s=64005079.04",
		"b,iterations,typical_lat,avg_lat,overall_lat\nx,Final:  100,1.000,61.04,1000000\n":                                                                        "ok 1: ucx_perftest x on ucx, 2 ranks, 64 bytes  mean=1 B/s=64005079.04",
	} {
		if got := summary(mustRead(t, text)); got != want {
			t.Errorf("%.50q:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestNCCLJSONListsProcesses(t *testing.T) {
	text := strings.NewReplacer(`"config":{`, `"config":{"nthreads":2,"ngpus":2,`, `"rank":1`, `"rank":4`).Replace(fixture(t, "nccl.json"))
	var got []int
	for _, rank := range mustRead(t, text)[0].Ranks {
		got = append(got, rank.Rank)
	}
	if want := []int{0, 1, 2, 3, 4, 5, 6, 7}; !slices.Equal(got, want) {
		t.Errorf("the ranks are %v", got)
	}
}

func TestABurnInOfManyRanksIsWithinTheLimits(t *testing.T) {
	row := fmt.Sprintf(`{"test":"barrier","rank_mean_us":[%s1],"rank_waiting_us":[%s0]},`, strings.Repeat("12.345,", 1023), strings.Repeat("0,", 1023))
	text := recordHead + "[" + strings.Repeat(row, 2500) + "{}]}"
	if rows, err := checkLists(strings.NewReader(text), len(text)); rows != 2501 {
		t.Errorf("%d rows, error %v", rows, err)
	}
}

func TestListsAreCountedAlikeInAnyPieces(t *testing.T) {
	const text = `{"a\\": "\"[,", "results": [{"b": [1, 2]}, {"c": "],"}, {}], "results_of": [1, 2]}`
	for _, reader := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
		if rows, err := checkLists(reader, len(text)); rows != 3 {
			t.Errorf("%d rows, error %v", rows, err)
		}
	}
}

func TestALargeRecordIsRefusedBeforeItIsHeld(t *testing.T) {
	file := strings.NewReader(recordHead + "[" + strings.Repeat("{},", maxRows+1))
	if _, err := load(file, maxRecordBytes); !errors.Is(err, errTooManyRows) {
		t.Errorf("the error is %v", err)
	}
}

func TestOnlyAFileOfRecordsMayBeLarger(t *testing.T) {
	if _, err := load(strings.NewReader(recordHead), maxRecordBytes+1); !errors.Is(err, bounded.TooLarge(maxRecordBytes)) {
		t.Errorf("records: %v", err)
	}
	if _, err := load(strings.NewReader(osuOnGPUs), maxBytes+1); !errors.Is(err, bounded.TooLarge(maxBytes)) {
		t.Errorf("a log: %v", err)
	}
}

func TestACollectiveOfNothingIsUntimedWhateverItsAverage(t *testing.T) {
	record := &mustRead(t, "+ all_reduce_perf -a 3\n"+ncclHeading+"0 0 float sum -1 0.1 0.00 0.00 0 0.1 0.00 0.00 0\n"+ncclFooter)[0]
	launch := series.Digest(record, "in")
	if (series.Sample{Launch: launch, Point: &launch.Points[0]}).Timed() {
		t.Error("its time would be compared")
	}
}
