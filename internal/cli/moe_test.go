package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/run"
)

func TestMoEHasNCCLEPsDefaultsAndASweep(t *testing.T) {
	for flags, want := range map[string]string{
		"":                           "[128] hidden 7168, top 8 of 256 [{true false}] [true]",
		"--tokens 128,1:6,2":         "[1 2 4 6 128] hidden 7168, top 8 of 256 [{true false}] [true]",
		"--gin_strong_signal=false":  "[128] hidden 7168, top 8 of 256 [{false false}] [true]",
		"--variants all":             "[128] hidden 7168, top 8 of 256 [{false false} {false true} {true false} {true true}] [false true]",
		"--gin_ag=false --hidden 64": "[128] hidden 64, top 8 of 256 [{true false}] [false]",
		"--topk 2 --experts 9 --skew 0.5 --seed 3 --slow_rank 0": "[128] hidden 7168, top 2 of 9, skew 0.5, seed 3, rank 0 late by 1000 us [{true false}] [true]",
	} {
		o, _, err := parse("ginbench", strings.Fields("moe "+flags))
		m, _ := o.Work.(run.MoE)
		if got := fmt.Sprintf("%v %s %v %v", m.Plan.Sizes, m.Template.Traffic, m.Variants(), m.Doorbells); got != want || err != nil {
			t.Errorf("%s gave %s, error %v; want %s", flags, got, err, want)
		}
	}
}

func TestMoERefusesWhatIsImpossible(t *testing.T) {
	file := write(t, filepath.Join(t.TempDir(), "picks.txt"), "0 0 1 2\n0 1 3 0\n")
	for flags, want := range map[string]string{
		"--topk 9 --experts 8": "cannot pick 9 different experts of 8", "--hidden 100": "multiple of 8", "--hidden 64 -d f8e4m3": "each 128 elements",
		"--np 9 --experts 8": "too few for each of 9 ranks", "--tokens 0": "--tokens", "--tokens 8:4": "--tokens", "--tokens 1,": "--tokens",
		"--np 4096 --experts 65536 --tokens 1048576": "could receive", "--skew 5": "--skew", "-d half": "bfloat16, f8e4m3", "-b 8": "from --tokens",
		"--slow_us 5": "needs --slow_rank", "--np 2 --slow_rank 2": "ranks are 0 to 1", "--slow_rank 0 -T 0.001": "over half of -T",
		"--gin_tx_depth 1": "at least 2", "--transport mpi --gin_ag": "option of GIN", "--format nccl": "--format", "--routing=": "needs a file name",
		"--routing " + file + "x": "no such file", "--routing " + file + " --tokens 4": "does not apply with --routing",
		"--routing " + file + " --np 3": "is for ranks 0 to 1", "--routing " + file + " --experts 3": "line 2: there is no expert 3",
	} {
		if _, _, err := parse("ginbench", strings.Fields("moe "+flags)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v; want %s", flags, err, want)
		}
	}
}

func TestARoutingFileIsReadInAnyUsualSpelling(t *testing.T) {
	const want = "{[map[0:[1 2 3 -1] 1:[0 7]] map[1:[4 5]]] 2 2 2}"
	digests := map[string]bool{}
	for _, text := range []string{
		"0 0 1 2\n0 0 3 -1\n0 1 0 7\n1 1 4 5\n",
		"# a title\n\n9\t1\t4\t5\n3\t0\t1\t2 # first\n3\t1\t0\t7\n3\t0\t3\t-1",
		"\ufeff\"Step\";\"Rank\";\"Expert 1\";\"Expert 2\";\r\n0;0;1;2;\r\n0;0;3;-1;\r\n;;;;\r\n0;1;0;7;\r\n1;1;4;5;\r\n",
		",rank,step,expert_0,weight_0,expert_1,note\n0,0,0,1,0.5,2,a\n1,0,0,3,0.5,-1,\n2,1,0,0,0.5,7,\n3,1,1,4,0.5,5,\n",
		"Picks,,,\n,,,\nexpert10,expert9,rank,step\n2,1,0,0\n\u22121,3,0,0\n7,0,1,0\n5,4,1,1\n",
		"step,node,rank,token,expert0,expert1\n0,a,0,0,1,2\n0,a,0,1,3,-1\n0,b,1,0,0,7\n1,b,1,0,4,5\n",
		"0.0e+00 0.0 1.000000e+00 2\n0 0 3 -1.0e+00\n0 1 0 7\n1 1 4 5\n",
	} {
		f, err := readRouting(savedRouting(t, text), 8)
		digests[f.digest()] = true
		if fmt.Sprint(f) != want || err != nil {
			t.Errorf("%q gave %v, error %v; want %s", text, f, err, want)
		}
	}
	other, err := readRouting(savedRouting(t, "0 0 1 2\n0 0 3 -1\n0 1 0 7\n1 1 4 6\n"), 8)
	digests[other.digest()] = true
	if len(digests) != 2 || err != nil {
		t.Errorf("two routings have the digests %v, error %v", digests, err)
	}
}

func TestAMalformedRoutingFileIsRefusedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"": "no tokens", "rank expert\n": "no tokens", "0 0\n": "line 1: it has 2 numbers", "my picks\n0 0 1\n": "line 1 is no header",
		"0 0 1 2\n\n0 1 3\n": "line 3: it has 3 columns, but line 1 has 4", "0 0 1\n0 0 1 2\n": "line 2: it has 4 columns",
		"0 0 5 5\n": "picks expert 5 twice", "0 0 8\n": "no expert 8 among 8", "0 0 -2\n": "the expert -2 is not from -1",
		"0 0 1.5\n": `"1.5" is not a plain whole number`, "0 0 1.000\n": "not a plain whole number", "0,0,,2\n": `the expert "" is not`,
		"layer,rank,expert\n0,0,1\n1,0,2\n": `line 3: the column "layer"`, "step,batch,rank,expert\n0,a,0,1\n0,b,0,2\n": `the column "batch"`,
		"0 x 1\n": `the rank "x"`, "0 -1 1\n": "the rank -1", "1e99 0 1\n": "the step 1e99", "0 0" + strings.Repeat(" -1", 65): "may pick 64",
	} {
		if _, err := readRouting(savedRouting(t, text), 8); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gave %v; want %s", text, err, want)
		}
	}
}

func savedRouting(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "numbers.csv")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
