package variables_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/results/variables"
	"github.com/ginbench/ginbench/results"
)

func TestSettingsAndNumbersAreWritten(t *testing.T) {
	for _, entry := range []string{"NCCL_ALGO=allreduce:ring;broadcast:tree", "NCCL_IB_HCA=^=mlx5_0:1,mlx5_1", "NCCL_NET=AWS Libfabric",
		"NCCL_TOPO_FILE=/opt/topo.xml", "NCCL_TESTS_SPLIT=& 0x7", "NCCL_IB_PKEY=0x8001", "NCCL_BUFFSIZE=8388608", "NCCL_NEW_THING=-1",
		"UCX_TLS=^tcp,sm", "UCX_DC_MLX5_TX_POLICY=dcs_quota", "UCX_RC_TIMEOUT=1.5ms", "UCX_SEG_SIZE=8k", "UCX_RKEY_MPOOL_MAX_MD=2", "UCX_NEW=y",
		"FI_PROVIDER=verbs;ofi_rxm", "OMPI_MCA_btl=^openib", "SLURM_JOB_NODELIST=n[1-4,7]"} {
		name, value, _ := strings.Cut(entry, "=")
		if got := variables.Value(name, value); got != value {
			t.Errorf("%s is written as %s", entry, got)
		}
	}
}

func TestOtherValuesAreWithheld(t *testing.T) {
	for _, entry := range []string{"NCCL_OTEL_HEADERS=Authorization=Bearer x", "UCX_BEARER=x", "NCCL_X=https://user:x@host", "FI_X=word",
		"NCCL_TOPO_FILE=https://user:x@host/t.xml", "NCCL_TOPO_FILE=user:x@host:/t.xml", "NCCL_DEBUG_FILE=/log?sig=x", "NCCL_DEBUG=Bearer x",
		"NCCL_PASSWORD=123456", "UCX_API_KEY=123456", "NCCL_X=4829104857392018", "NCCL_X=0x0123456789abcdef", "NCCL_X=1\nx", "FI_PSM2_UUID=ab-cd"} {
		name, value, _ := strings.Cut(entry, "=")
		if got := variables.Value(name, value); got != variables.Withheld {
			t.Errorf("%s is written as %s", entry, got)
		}
	}
}

func TestRedact(t *testing.T) {
	environment := map[string]string{"NCCL_ALGO": "a b@c", "UCX_X": "a-long-password", "FI_X": "e"}
	for text, want := range map[string]string{
		"NCCL_ALGO=a b@c is meant for NCCL":                         "NCCL_ALGO=(set) is meant for NCCL",
		"cannot open a-long-password here":                          "cannot open (set) here",
		"NCCL INFO NCCL_Y set by environment to Bearer x\nnext":     "NCCL INFO NCCL_Y set by environment to (set)\nnext",
		`line 1 sets NCCL_Y to "a \" b", since`:                     "line 1 sets NCCL_Y to (set), since",
		"+ NCCL_DEBUG=INFO UCX_Y='a b' ./all_reduce_perf":           "+ NCCL_DEBUG=INFO UCX_Y=(set)",
		"no route to https://user:x@host/path":                      "no route to https://(set)@host/path",
		"set NCCL_NVLS_ENABLE=0, or UCX_TLS=rc; set FI_Y to choose": "set NCCL_NVLS_ENABLE=0, or UCX_TLS=rc; set FI_Y to choose",
	} {
		got := variables.Redact(text, environment)
		if got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
		if again := variables.Redact(got, environment); again != got {
			t.Errorf("%q became %q the second time", got, again)
		}
	}
}

func TestARecordIsCopiedWithoutItsSecrets(t *testing.T) {
	const quoted = "NCCL_X=hush"
	record := &results.Record{Environment: map[string]string{"NCCL_X": "hush"}, Error: quoted, Command: []string{quoted}, Warnings: []string{quoted},
		Checks: []results.Check{{Reason: quoted}}, Acceptance: &results.Acceptance{Summary: quoted,
			Criteria: []results.Criterion{{Measured: quoted}}, Drain: []results.Drain{{Reasons: []string{quoted}}}}}
	before, _ := json.Marshal(record)
	if clean, _ := json.Marshal(variables.WithoutSecrets(record)); strings.Contains(string(clean), "hush") {
		t.Errorf("the copy is %s", clean)
	}
	if after, _ := json.Marshal(record); string(after) != string(before) {
		t.Errorf("the record became %s", after)
	}
}

func TestAnotherToolsLogLosesTheValueOfAnyVariable(t *testing.T) {
	for quoted, want := range map[string]string{
		"77 Killed OMP_NUM_THREADS=4 HF_TOKEN=hush osu_bw": "77 Killed OMP_NUM_THREADS=4 HF_TOKEN=(set)",
		"77 Killed PASSWORD=1234 osu_bw":                   "77 Killed PASSWORD=(set)",
		"Failed status 12: wr_id=3 scnt=128, ccnt=0":       "Failed status 12: wr_id=3 scnt=128, ccnt=0",
	} {
		if got := variables.WithoutSecrets(&results.Record{Source: &results.Source{Tool: "osu"}, Error: quoted}).Error; got != want {
			t.Errorf("%q became %q", quoted, got)
		}
	}
}
