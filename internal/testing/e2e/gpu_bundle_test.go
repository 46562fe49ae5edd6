package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/internal/testing/standin"
	"github.com/ginbench/ginbench/internal/testing/sysfstest"
)

// bundleRun is a run of check-gpu.
type bundleRun struct {
	*process
	folder string
}

// checkGPU runs the script briefly, on a host without NICs unless the words name another.
func checkGPU(t *testing.T, words string) bundleRun {
	t.Helper()
	takesLonger(t, 5) // for some fifty launches
	check, folder := filepath.Join(binaries, "check-gpu"), t.TempDir()
	if err := os.WriteFile(check, must(os.ReadFile("../../gpu/check-gpu")), 0o755); err != nil {
		t.Fatal(err)
	}
	defaults := "env ITERS=2 TARGETS=no REG_BYTES=4K TYPES=float BUDGET=3000 GINBENCH_SYSFS=" + sysfstest.New(t, 1).Root
	return bundleRun{start(t, defaults+" "+words+" env", "SIZES=-b 512 -e 512", "MOE_SHAPE=--tokens 2 --hidden 128", check, folder), folder}
}

// has requires that the names with a result in the summary are exactly these.
func (b bundleRun) has(result string, names ...string) {
	b.t.Helper()
	var found []string
	for line := range strings.Lines(string(must(os.ReadFile(filepath.Join(b.folder, "summary.md"))))) {
		if cells := strings.Split(line, " | "); len(cells) > 3 && cells[2] == result {
			found = append(found, strings.TrimPrefix(cells[0], "| "))
		}
	}
	if slices.Sort(found); !slices.Equal(slices.Compact(found), slices.Sorted(slices.Values(names))) {
		b.fatalf("want %q for exactly %v", result, names)
	}
}

func (b bundleRun) launches() (commands []string) {
	for _, log := range must(filepath.Glob(filepath.Join(b.folder, "*.log"))) {
		commands = append(commands, regexp.MustCompile(`(?m)^== .*`).FindAllString(string(must(os.ReadFile(log))), -1)...)
	}
	return commands
}

// asInPyTorch gives the words that show python3 a library as the wheel of NCCL that PyTorch installs.
func asInPyTorch(t *testing.T, library string) string {
	_, absent := exec.LookPath("python3")
	needs.Component(t, "python3", absent)
	packages := sysfstest.New(t, 0)
	packages.Write("nvidia/nccl/lib/__init__.py", "")
	if err := os.Symlink(library, filepath.Join(packages.Root, "nvidia/nccl/lib/libnccl.so.2")); err != nil {
		t.Fatal(err)
	}
	return " PYTHONPATH=" + packages.Root + " "
}

// onTheLibraries keeps libfabric and UCX to shared memory.
func onTheLibraries(t *testing.T) string {
	ofiShm.need(t)
	ucxShm.need(t)
	return ofiShm.environment + " " + ucxShm.environment
}

func TestCheckGPUOnOneGPU(t *testing.T) {
	needs.Time(t)
	b := checkGPU(t, withGPUs(t, 1)+onTheLibraries(t))
	b.exits(0)
	b.has("not judged", "one_gpu", "gpu_to_host")
	for _, want := range []string{"1 × CPU stand-in, not a GPU, driver", "| gpu_to_host | main job | passed | weak, check: ", "| gpu_to_gpu | all | absent | one GPU"} {
		if !strings.Contains(b.stdout.String(), want) {
			b.fatalf("want %q", want)
		}
	}
}

func TestCheckGPUReachesEveryPathOfEightGPUs(t *testing.T) {
	needs.Time(t)
	nccl := standin.Library(t, "stand_in_nccl.cc", "libnccl.so.2", standin.NCCLFlags(t)...)
	b := checkGPU(t, withGPUs(t, 8)+asInPyTorch(t, nccl)+onTheLibraries(t)+" TMPDIR="+t.TempDir())
	b.exits(0)
	b.has("passed", strings.Fields("gpu_to_gpu nccl_library one_gpu gpu_to_host proxy_shm proxy_tcp proxy_ofi proxy_ucx guards memory")...)
	if figures := regexp.MustCompile(`main job \| passed \| weak, check: `).FindAllString(b.stdout.String(), -1); len(figures) != 7 {
		b.fatalf("want the figures of 7 paths, also of those with commas in a cell")
	}
	gin := checkGPU(t, withGIN(t, 4)+"ONLY=nccl") // the most ranks that its stand-in takes
	gin.exits(0)
	gin.has("passed", "nccl")
	if launches := len(b.launches()) + len(gin.launches()); launches > 66 {
		t.Errorf("%d launches are too many for the time", launches)
	}
}

func TestCheckGPUKeepsToTheVisibleGPUs(t *testing.T) {
	needs.Time(t)
	b := checkGPU(t, withGPUs(t, 8)+"CUDA_VISIBLE_DEVICES=5,3,6 ONLY=guards")
	b.exits(0)
	if launches := b.launches(); len(launches) == 0 || !strings.HasPrefix(launches[0], "== CUDA_VISIBLE_DEVICES=5,3 ") {
		t.Errorf("want the first two in %v", launches)
	}
}

func TestCheckGPUFillsEachQueue(t *testing.T) {
	needs.Time(t)
	b := checkGPU(t, withGPUs(t, 1)+"ITERS= ONLY=guards")
	b.exits(0)
	for _, command := range b.launches() {
		numbers := regexp.MustCompile(`-n (\d+) .*--gin_tx_depth (\d+)`).FindStringSubmatch(command)
		if numbers == nil || must(strconv.Atoi(numbers[1])) <= must(strconv.Atoi(numbers[2])) {
			t.Errorf("want more iterations than entries in %s", command)
		}
	}
}

func TestCheckGPUNeverPassesWhatItHasNotSeenWork(t *testing.T) {
	needs.Time(t)
	node := sysfstest.Node(t, 8)
	node.Write("lib/libnccl.so.2", "not a library")
	if err := os.Symlink(must(exec.LookPath("true")), node.Root+"/lib/compute-sanitizer"); err != nil { // which hides its rank's end
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		words        string
		code         int
		result, path string
	}{
		"wrong data":        {withGPUs(t, 1) + "ONLY=guards STAND_IN_FAULT=corrupt", 1, "FAILED", "guards"},
		"no peer access":    {withGPUs(t, 8) + "ONLY=gpu_to_gpu STAND_IN_FAULT=no-ipc", 1, "FAILED", "gpu_to_gpu"},
		"no GIN":            {withGPUs(t, 8) + "ONLY=nccl", 1, "FAILED", "nccl"},
		"a broken NCCL":     {withGPUs(t, 1) + "ONLY=nccl_library" + asInPyTorch(t, node.Root+"/lib/libnccl.so.2"), 1, "FAILED", "nccl_library"},
		"named, but absent": {withGPUs(t, 1) + "ONLY=gpu_to_gpu", 1, "FAILED", "gpu_to_gpu"},
		"no rank ran":       {withGPUs(t, 1) + "ONLY=compute-sanitizer PATH=" + node.Root + "/lib:/usr/bin:/bin", 1, "FAILED", "compute-sanitizer"},
		"no time":           {withGPUs(t, 1) + "ONLY=one_gpu BUDGET=0", 4, "not run", "one_gpu"},
		"cut short":         {withGPUs(t, 1) + "ONLY=guards BUDGET=2 STAND_IN_FAULT=slow-compile", 4, "not run", "guards"},
	} {
		t.Run(name, func(t *testing.T) {
			b := checkGPU(t, c.words)
			b.exits(c.code)
			b.has(c.result, c.path)
			b.has("passed")
		})
	}
	checkGPU(t, withGPUs(t, 0)).exits(1)
	checkGPU(t, withGPUs(t, 1)+"ONLY=one-gpu").exits(2).says("not one of: gpu_to_gpu")
}

// With no time, all that is not absent is "not run".
func TestCheckGPUTellsAbsentByWhatTheMachineHas(t *testing.T) {
	needs.Time(t)
	node := sysfstest.Node(t, 8)
	node.Write("lib/libnccl.so.2", "not a library")
	for _, c := range []struct {
		gpus        int
		words, want string
	}{
		{8, "", "nccl | all | absent | no RDMA NIC"},
		{8, "GINBENCH_SYSFS=" + node.Root, "nccl | main job | not run"},
		{8, "GINBENCH_SYSFS=" + node.Root, "proxy_device | main job | not run"},
		{7, "GINBENCH_SYSFS=" + node.Root, "gpus | all | not run | the driver shows 7 of the 8"},
		{1, asInPyTorch(t, node.Root+"/lib/libnccl.so.2"), "nccl_library | all_reduce | not run"},
	} {
		if b := checkGPU(t, withGPUs(t, c.gpus)+"BUDGET=0 "+c.words).exits(4); !strings.Contains(b.stdout.String(), "| "+c.want) {
			b.fatalf("want %q", c.want)
		}
	}
}
