package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/results"
)

// withPCIDevice gives the words that show a command a bus with one device.
func withPCIDevice(t *testing.T, vendor, class string) string {
	root := t.TempDir()
	folder := filepath.Join(root, "bus/pci/devices/0001:00:00.0")
	must(0, os.MkdirAll(folder, 0o755))
	must(0, os.WriteFile(folder+"/vendor", []byte(vendor+"\n"), 0o644))
	must(0, os.WriteFile(folder+"/class", []byte(class+"\n"), 0o644))
	return "env GINBENCH_SYSFS=" + root + " "
}

func TestTheHostDoesNotPassForNCCL(t *testing.T) {
	program := " " + asProgram(t, "all_reduce_perf") + " -b 64 -e 64 -n 2 "
	gpu := withPCIDevice(t, "0x10de", "0x030200")
	for words, reason := range map[string]string{
		"env NCCL_SHM_DISABLE=1 NCCL_P2P_DISABLE=1" + program: "NCCL_P2P_DISABLE=1 is meant for NCCL",
		"env NCCL_ALGO=Tree" + program + "--transport auto":   "NCCL_ALGO=Tree is meant for NCCL",
		"env SLURM_JOB_GPUS=0" + program:                      "SLURM_JOB_GPUS=0 gives the job a GPU",
		gpu + program:                                         "GPU on the PCI bus, at 0001:00:00.0",
		gpu + program + "--algo auto":                         "GPU on the PCI bus",
		gpu + asProgram(t, "ginPutBW_perf"):                   "GPU on the PCI bus",
	} {
		if p := start(t, words).exits(1).says("^ginbench: .*" + reason + ".*, but NCCL cannot run"); strings.Contains(p.stdout.String(), "Avg bus") {
			p.fatalf("a failed run has a footer")
		}
	}
	for _, words := range []string{
		withPCIDevice(t, "0x10de", "0x060400") + "NCCL_DEBUG=INFO NVIDIA_VISIBLE_DEVICES=all" + program, // a bridge
		gpu + "NCCL_ALGO=Tree" + program + "--transport shm",
	} {
		start(t, words).exits(0).prints(`\A# ginbench .*timing ginbench's collectives in host memory, not NCCL$`).ncclRows(13)
	}
}

func TestMergedStreamsHaveOnlyCommentsAndRows(t *testing.T) {
	merged := script(t, "exec "+asProgram(t, "all_gather_perf")+" --np 1 -b 8 -e 32 -f 2 -n 2 2>&1")
	if rows := start(t, merged).exits(0).prints("^# ginbench: warning: ", "^# ginbench: note: ").ncclRows(13); len(rows) != 3 {
		t.Errorf("the rows are %q", rows)
	}
	start(t, "ginbench all_reduce -e 8 --format nccl").exits(0).prints(`warmup iters: \d+ iters: \d+ agg`)
}

func TestNoIterationsStillChecks(t *testing.T) {
	words := asProgram(t, "all_reduce_perf") + " -b 1K -e 1K -w 0 -n 0 -c 1 -I 1 -J "
	file := filepath.Join(t.TempDir(), "record.json")
	p := start(t, words+file).exits(0)
	if row := p.recordIn(file).Results[0]; p.ncclRows(21)[0][8] != "0" || row.TimeUS != (results.Times{}) || row.BytesPerS != nil || row.Wrong == nil {
		p.fatalf("want a checked row without figures, got %+v", row)
	}
	start(t, withLibnccl(t, 2)+"STAND_IN_FAULT=corrupt "+words+file+" -g 2").exits(1).prints("Out of bounds values : 1 FAILED")
}

func TestTheLeastBandwidth(t *testing.T) {
	program := " " + asProgram(t, "all_reduce_perf") + " -b 1K -e 1K -n 2"
	start(t, "env NCCL_TESTS_MIN_BW=1e-9"+program).exits(0).prints(`^# Avg bus bandwidth    : [\d.]+ OK$`)
	start(t, "env NCCL_TESTS_MIN_BW=1e9"+program).exits(1).prints(`^# Avg bus bandwidth    : [\d.]+ FAILED$`).says("below 90% of NCCL_TESTS_MIN_BW")
}

func TestLibrariesVariablesAreRecordedButNoSecrets(t *testing.T) {
	p := start(t, "env NCCL_ALGO=Tree UCX_RNDV_THRESH=8k FI_EFA_FORK_SAFE=1 NCCL_API_TOKEN=hush FI_AUTH_KEY=hush OTHER=hush ginbench barrier -n 2 --format json").exits(0)
	if e := p.record().Environment; e["NCCL_ALGO"]+e["UCX_RNDV_THRESH"]+e["FI_EFA_FORK_SAFE"] != "Tree8k1" || strings.Contains(p.stdout.String(), "hush") {
		p.fatalf("the environment is %v", e)
	}
}

func TestSeveralRanksForEachTask(t *testing.T) {
	program := asProgram(t, "all_gather_perf_mpi") + " -b 1K -e 1K -n 2 "
	start(t, program+"-g 3").exits(0).prints("nThread 1 nGpus 3", `Rank  2 .*\n#\n`).ncclRows(13)
	underEachLauncher(t, func(t *testing.T, _ launcher, words string) {
		// A process's ranks have its colour.
		start(t, words+" 2 env NCCL_TESTS_SPLIT_MASK=1 "+program+"-t 2").exits(0).prints("Rank  1 Group  0", "Rank  2 Group  1", `Rank  3 .*\n#\n`).ncclRows(13)
	})
}

func TestTheDeathOfATasksLaterRankEndsTheJob(t *testing.T) {
	p := start(t, mpich(t)+" -np 2 ginbench all_reduce -g 2 -N 0 -e 8 -n 2")
	pids := p.pids(4)
	p.signal("KILL", pids[3])
	p.exits(anyFailure).says("^ginbench: .*rank 3 .*died").leavesNoneOf(pids)
}

const inGroups = " --split MOD2 -b 1K -e 1K --placement both "

// requireGroups takes the rows of inGroups on 5 ranks.
func requireGroups(t *testing.T, rows []results.Row, transport string) {
	t.Helper()
	var got string
	for _, row := range rows {
		got += fmt.Sprint(*row.Group, len(row.RankMeanUS), row.Bytes, *row.Wrong, " ", row.Transport, "; ")
	}
	if want := strings.Repeat(fmt.Sprintf("0 3 1008 0 %[1]s; 1 2 1024 0 %[1]s; ", transport), 2); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestGroupsOnEveryTransport(t *testing.T) {
	needs.Time(t)
	const command = " ginbench all_gather --np 5 -n 3 -w 0 --format json" + inGroups + "--transport "
	for _, name := range []string{"shm", "tcp"} {
		p := start(t, command+name).exits(0)
		record := p.record()
		requireGroups(t, record.Results, name)
		if *record.Ranks[3].Group != 1 || record.SlowestGroup != nil {
			p.fatalf("want the ranks' groups, and no slowest among those of unlike size")
		}
	}
	for _, n := range []network{ofiTCP, ucxTCP} {
		t.Run(n.name, func(t *testing.T) {
			n.need(t)
			requireGroups(t, start(t, "env "+n.environment+command+n.transport).exits(0).record().Results, n.transport)
		})
	}
	for _, m := range debianMPIs {
		t.Run(m.component, func(t *testing.T) {
			m.binding(t)
			requireGroups(t, m.rows(t, 5, "all_gather"+inGroups, 4), "mpi")
		})
	}
	t.Run("gpu", func(t *testing.T) {
		requireGroups(t, start(t, withGPUs(t, 5)+command+"cuda").exits(0).record().Results, "cuda")
		requireGroups(t, start(t, withGIN(t, 5)+command+"nccl").exits(0).record().Results, "nccl")
		requireGroups(t, start(t, withLibnccl(t, 5)+command+"nccl --algo library").exits(0).record().Results, "nccl")
	})
	start(t, "ginbench broadcast --np 3 --split MOD2 -r 1").exits(2).says("the smallest has the ranks 0 to 0")
}

func TestGroupsDoNotHideAMissingGPU(t *testing.T) {
	const refusal = "^ginbench: .*ranks 0 and 3 are in different groups but share the GPU "
	p := start(t, withLibnccl(t, 3)+"NCCL_TESTS_SPLIT_MASK=1 "+asProgram(t, "all_reduce_perf")+" --np 4 -b 1K -e 1K -n 2").exits(1).says(refusal)
	if strings.Contains(p.stdout.String(), "Avg bus") {
		p.fatalf("a failed run has a footer")
	}
	start(t, withGPUs(t, 3)+"ginbench all_reduce --np 4 --split MOD2 -e 8 -n 2").exits(1).says(refusal)
}

func TestTheNamesOfNCCLTestsTimeNCCL(t *testing.T) {
	program := " " + asProgram(t, "all_reduce_perf") + " -b 1K -e 1K -n 2 "
	three := withLibnccl(t, 3)
	start(t, three+program+"-g 3").exits(0).prints("timing the collectives of NCCL 2.30.7$", "Rank  2 .* device  2 ").ncclRows(13)
	start(t, three+program).exits(0).prints(`Rank  0 .*\n#\n`) // one process with one GPU
	start(t, three+"NCCL_TESTS_DEVICE=1"+program+"-g 2").exits(0).prints("Rank  0 .* device  1 ", "Rank  1 .* device  2 ")
	start(t, three+"NCCL_TESTS_DEVICE=2"+program+"-g 2").exits(1).says("NCCL_TESTS_DEVICE=2 asks for GPU 3")
	start(t, three+program+"--algo auto").exits(0).prints("timing ginbench's collectives on GPUs, not NCCL's$")
	start(t, three+"STAND_IN_NCCL=2708"+program+"-g 2").exits(1).says("or newer is needed")
}

func TestTheCommunicatorHasTheSettingsOfNCCLTests(t *testing.T) {
	for program, peers := range map[string]string{"sendrecv_perf": "2", "all_reduce_perf": "-2147483648"} {
		start(t, withLibnccl(t, 1)+"STAND_IN_RACES=1 STAND_IN_TRACE=1 "+asProgram(t, program)+" -b 1K -e 1K -n 1").exits(0).says("^stand-in: nvlinkCentricSched 1, maxP2pPeers " + peers + "$")
	}
}

func TestReductionsOfOneGroupAreCheckedApart(t *testing.T) {
	two, program := withLibnccl(t, 2), " "+asProgram(t, "reduce_scatter_perf")+" -g 2 -b 1K -e 1K -n 2 -m 4"
	if p := start(t, two+program).exits(0); p.ncclRows(13)[0][8] != "0" {
		p.fatalf("want a checked row")
	}
	start(t, two+"STAND_IN_FAULT=corrupt"+program).exits(1).prints("1 FAILED")
}

// requireReduces counts NCCL's calls on an array that is too large to be warmed up in each round.
func requireReduces(t *testing.T, flags string, outOfPlace, inPlace int) {
	t.Helper()
	needs.Time(t)
	outOfPlace, inPlace = outOfPlace+1, inPlace+1 // for the two with which NCCL starts
	p := start(t, withLibnccl(t, 1)+"STAND_IN_TRACE=1 "+asProgram(t, "reduce_perf")+" -b 65M -e 65M "+flags).exits(0)
	if said := p.stderr.String(); strings.Count(said, "ncclReduce out of place") != outOfPlace || strings.Count(said, "ncclReduce in place") != inPlace {
		p.fatalf("want %d calls out of place and %d in place", outOfPlace, inPlace)
	}
}

func TestNCCLsFirstCallIsNeverTimed(t *testing.T) { requireReduces(t, "-w 0 -n 1 -c 0", 2, 2) }

// Only in place does a check take a call of its own.
func TestALargeArrayIsCheckedOnceARow(t *testing.T) { requireReduces(t, "-w 0 -n 2", 3, 4) }

func TestInPlaceIsWhatNCCLTestsTimes(t *testing.T) {
	needs.Time(t)
	file := filepath.Join(t.TempDir(), "record.json")
	matrix := "NCCL_TESTS_ALLTOALLV_MATRIX_FILE=" + write(t, filepath.Join(t.TempDir(), "matrix"), "0 3072 0\n16 0 0\n0 0 0\n")
	for program, variable := range map[string]string{"alltoall_perf": "", "sendrecv_perf": "", "alltoallv_perf": matrix} {
		words := withLibnccl(t, 3) + "STAND_IN_RACES=1 STAND_IN_TRACE=1 " + variable + " " + asProgram(t, program) + " -g 3 -b 3K -e 3K -n 2 -J " + file
		p := start(t, words).exits(0)
		row, inPlace := p.ncclRows(13)[0], p.recordIn(file).Results[1]
		if row[8] != "0" || row[12] != "N/A" || !inPlace.InPlace || inPlace.Bytes != 3072 || !inPlace.Overlapping || !strings.Contains(p.stderr.String(), "stand-in: a race") {
			p.fatalf("want the same traffic within one buffer, without a check; got %+v", inPlace)
		}
		if shown := start(t, "ginbench show --format nccl "+file).exits(0).ncclRows(13); len(shown) != 1 || shown[0][12] != "N/A" {
			p.fatalf("the stored record shows as %v", shown)
		}
	}
}

func TestRanksMustAgreeOnTheirGroups(t *testing.T) {
	onRankZero := script(t, `[ $rank = 0 ] && export NCCL_TESTS_SPLIT_MASK=1; exec $ginbench barrier`)
	start(t, mpich(t)+" -np 2 "+onRankZero).exits(2).says(`ask for "AND 1" on rank 0 and "" on rank 1`)
}

func TestEveryTypeAndOpOfNCCLTests(t *testing.T) {
	needs.Time(t)
	const flags = " -g 3 -b 1000 -e 1000 -n 1 -w 0 -d all -o all"
	requireAll := func(p *process) {
		if rows := p.exits(0).ncclRows(13); len(rows) != 12*6 || fmt.Sprint(rows[71][2:4], rows[71][8]) != "[f8e5m2 mulsum]0" {
			p.fatalf("want twelve types and six ops")
		}
	}
	requireAll(start(t, asProgram(t, "reduce_scatter_perf")+flags))
	start(t, "ginbench reduce --np 3 -r 1 -o mulsum --algo all --placement both --touch -b 100K -e 100K -n 2 -w 0").exits(0).prints("^# reduce mulsum float")
	start(t, withGPUs(t, 2)+"ginbench all_reduce -e 8 -d f8e4m3").exits(1).says("^ginbench: rank .*GPU kernels cannot reduce f8e4m3")
	start(t, withGPUs(t, 2)+"ginbench all_reduce -e 8 -o mulsum").exits(1).says("^ginbench: rank .*mulsum runs only")
	program := " " + asProgram(t, "all_reduce_perf")
	requireAll(start(t, withLibnccl(t, 3)+program+flags))
	start(t, withLibnccl(t, 2)+"STAND_IN_NCCL=22304"+program+" -d f8e4m3").exits(1).says("^ginbench: .*needs NCCL 2.24")
}

func TestGraphsAndRegistration(t *testing.T) {
	needs.Time(t)
	program := " " + asProgram(t, "all_reduce_perf") + " -g 2 -b 1K -e 1K -n 3 "
	start(t, program+"-G 1").exits(1).says("--cudagraph is for NCCL's collectives, but there is no GPU")
	two := withLibnccl(t, 2)
	for flag, kind := range map[string]string{"-R 1": "local", "-R 2": "symmetric"} {
		p := start(t, two+program+"-G 4 -m 2 --format json "+flag).exits(0).says("rank 1 has a " + kind + " registration")
		if row := p.record().Results[0]; row.Options.Registration != kind || row.Options.GraphLaunches != 4 || row.Iters != 3 || *row.TimeUS.Mean <= 0 || row.Wrong == nil {
			p.fatalf("want a checked row of a graph")
		}
	}
	start(t, two+"STAND_IN_FAULT=corrupt"+program+"-G 1").exits(1).prints("graph: 1 ", "1 FAILED")
	start(t, two+"STAND_IN_NCCL=22600"+program+"-R 2").exits(1).says("-R/--local_register 2 needs NCCL 2.27")
	for _, kind := range []string{"alltoall", "gather", "scatter"} { // for which this version has no calls
		gpuRows(t, two+"STAND_IN_NCCL=21800 ginbench "+kind+" --transport nccl --algo library --placement both -b 1K -e 1K", "nccl", "gpu_to_gpu")
	}
}

func TestTheTrafficOfAllToAllV(t *testing.T) {
	needs.Time(t)
	file := write(t, filepath.Join(t.TempDir(), "matrix.csv"), "0,100,4000,9\r\n\r\n50,64,0,9\r\n70000,0,900,9\r\n9,9,9,9\r\n")
	matrix := "env NCCL_TESTS_ALLTOALLV_MATRIX_FILE=" + file + " NCCL_TESTS_ALLTOALLV_MATRIX_SCALE=2 "
	const command = "alltoallv --placement both "
	check := func(rows []results.Row) {
		t.Helper()
		if rows[0].Bytes != 141792 || !strings.HasPrefix(rows[0].Options.Traffic, "matrix ") { // rank 2 sends 140000 and 1792
			t.Errorf("the row is %+v", rows[0])
		}
	}
	check(start(t, matrix+"ginbench "+command+"--np 3 --algo all -n 2 --format json").exits(0).record().Results)
	start(t, matrix+"ginbench "+command+"--np 5").exits(2).says("ends at line 5 with 4 rows, and is too small for 5 ranks")
	start(t, matrix+"ginbench "+command+"--np 3 -e 64K").exits(2).says("141792 bytes, which is above -e")
	// With 1024 bytes for each of 3 ranks, the blocks are 512, 1024 and 1536.
	p := start(t, "env NCCL_TESTS_ALLTOALLV_SPREAD=0.5 ginbench alltoallv --np 3 -b 3K -e 3K -n 2 --format json").exits(0)
	if row := p.record().Results[0]; row.Bytes != 3072 || row.Options.Traffic != "spread 0.5" {
		p.fatalf("want the spread")
	}
	t.Run("mpi", func(t *testing.T) {
		debianMPIs[0].binding(t)
		check(debianMPIs[0].start(t, 3, matrix+"ginbench "+command+"-n 2 --format json").exits(0).record().Results)
	})
	t.Run("gpu", func(t *testing.T) {
		_, rows := gpuRows(t, matrix+withGPUs(t, 3)+"ginbench "+command+"--np 3 --algo all", "cuda", "gpu_to_gpu")
		check(rows)
		_, rows = gpuRows(t, matrix+withLibnccl(t, 3)+"ginbench "+command+"--np 3 --transport nccl --algo library", "nccl", "gpu_to_gpu")
		check(rows)
	})
}

func TestGroupsWithinAndBetweenHosts(t *testing.T) {
	srun := cluster(t) + "/run srun -N2 -n4 --overcommit --mpi=pmix ginbench all_reduce -b 1K -e 1K -n 3 --format json --split "
	for split, want := range map[string]string{"MOD2": "tcp tcp 2", "DIV2 --transport shm": "shm shm 1"} {
		p := start(t, srun+split).exits(0)
		r := p.record()
		if got := fmt.Sprint(r.Results[0].Transport, " ", r.Results[1].Transport, " ", len(r.SlowestGroup.Hosts)); !strings.HasPrefix(got, want) {
			p.fatalf("the transports and the number of the slowest group's hosts are %s, want %s", got, want)
		}
	}
	if p := start(t, srun+"DIV3").exits(0); p.record().Results[0].Transport != "shm+tcp" {
		p.fatalf("want a group on both transports")
	}
}
