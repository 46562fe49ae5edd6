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

// inItsOwnModule builds a main.go as a user would, and returns the program.
func inItsOwnModule(t *testing.T, source string) string {
	folder, root := t.TempDir(), must(filepath.Abs("../../.."))
	write(t, folder+"/main.go", string(must(os.ReadFile(source))))
	write(t, folder+"/go.sum", string(must(os.ReadFile(root+"/go.sum"))))
	write(t, folder+"/go.mod", "module example\ngo 1.25.0\nrequire github.com/ginbench/ginbench v0.0.0\nreplace github.com/ginbench/ginbench => "+root+"\n")
	start(t, "go build -C "+folder+" -mod=mod -o example .").exits(0)
	return folder + "/example"
}

func TestTheExampleBenchmarkRunsFromAModuleOfItsOwn(t *testing.T) {
	needs.Time(t)
	const source = "../../../examples/bench/main.go"
	if lines := strings.Count(string(must(os.ReadFile(source))), "\n"); lines > 80 {
		t.Errorf("the example has %d lines", lines)
	}
	example, folder := inItsOwnModule(t, source)+" -e 8K -n 20 -w 1 ", t.TempDir()
	start(t, example+"--np 3 --slices 8 --repeat 2 --store "+folder+"/store").exits(0).prints("slices 8", `16K +in turn`, "^# fastest variant: ")
	start(t, "ginbench history "+folder+"/store").exits(4).prints("^2 launches and 4 rows")
	start(t, "ginbench report "+folder+"/store -o "+folder+"/page.html").exits(0)
	if !strings.Contains(string(must(os.ReadFile(folder+"/page.html"))), "slices 8") {
		t.Error("the report lacks the setting")
	}
	write(t, folder+"/rows.csv", start(t, "ginbench show --format csv "+folder+"/store").exits(0).stdout.String())
	start(t, "ginbench show --format bench "+folder+"/rows.csv").exits(0).prints("^Benchmark_fetch/.*variant=in_turn,direct,slices_8/")
	p := start(t, mpich(t)+" -np 2 "+example+"--transport tcp --format json").exits(0)
	if rows := p.record().Results; len(rows) != 4 || rows[3].Wrong == nil || rows[3].Transport != "tcp" {
		p.fatalf("want two variants at two sizes, checked, on tcp")
	}
}

func TestAFaultyBenchmarkEndsWithItsCause(t *testing.T) {
	needs.Time(t)
	faulty := inItsOwnModule(t, "testdata/faulty/main.go")
	for _, c := range []struct {
		fault, flags string
		status       int
		says         string
	}{
		{"panic", "", 1, `rank 1.*Run panicked at .*main.go:\d+: .*index out of range`},
		{"error", "", 1, "rank 1.*out of luck"},
		{"hang", "-T 1", 1, "rank 1"},
		{"all_hang", "-T 1", 1, "Run has not returned after 2s"},
		{"break", "", 1, "rank 1.*returned before b.Loop was false"},
		{"no_loop", "", 1, "rank 0 must loop"},
		{"wrong", "", 1, "rank 1.*wrong data at offset"},
		{"differ", "", 1, "cases are not the same"},
		{"cases", "", 2, "Cases panicked at .*: no cases today"},
		{"twice", "", 2, "there are two cases"},
		{"flag", "", 2, `flag "n" is already one of ginbench's flags`},
	} {
		start(t, fmt.Sprintf("env FAULT=%s %s %s", c.fault, faulty, c.flags)).exits(c.status).says(c.says)
	}
	p := start(t, faulty+" -n 5").exits(0).prints("not checked")
	if strings.Contains(p.stdout.String()+p.stderr.String(), "\x1b") {
		p.fatalf("the name reaches the terminal as an escape")
	}
	start(t, faulty+" -n 5 --format csv").exits(0).prints(`"'@one$`)
}

const smallKV = "ginbench kv --layers 2 --tokens 100 -n 3 -w 1 --format json "

func (p *process) movedKV(memory string) {
	p.t.Helper()
	rows := p.exits(0).record().Results
	if len(rows) != 2 || rows[0].Algorithm != "paged" || rows[1].Algorithm != "contiguous" {
		p.fatalf("want a paged row and a contiguous one")
	}
	for _, row := range rows {
		if row.Test != "kv" || row.Kind() != results.KindOwn || row.Bytes != 7*4*32<<10 || row.Wrong == nil || row.Options.LocalMemory != memory {
			p.fatalf("want 7 pages of 4 pieces, checked, in %s memory", memory)
		}
	}
}

func TestKV(t *testing.T) {
	start(t, smallKV).movedKV("host")
	start(t, smallKV+"--np 4 --transport tcp --gin_op get --guard").movedKV("host")
	start(t, smallKV+"--np 3").exits(2).says("pairs of ranks, and the job has 3")
	start(t, "ginbench kv --layers 4096 --tokens 1048576").exits(1).says("not enough memory")
}

func TestKVTakesGPUMemoryWhereTheTransportCan(t *testing.T) {
	needs.Time(t)
	gpus := withGPUs(t, 2)
	start(t, gpus+smallKV).exits(0).says("the window is in host memory.*shm cannot").movedKV("host")
	start(t, gpus+smallKV+"--mem_type device").exits(1).says("--mem_type device: .*shm cannot")

	ofiShm.need(t)
	folder, library := os.Getenv("GINBENCH_TEST_LIBRARIES"), filepath.Join(t.TempDir(), "interposed.so")
	_, absent := os.Stat(folder + "/libfabric.so.1") // Debian's has no provider with both device memory and atomics
	needs.Component(t, "newer-libraries", absent)
	start(t, fmt.Sprintf("cc -shared -fPIC -o %s testdata/peermem_fabric.c -Wl,--no-as-needed,-rpath,%s %[2]s/libfabric.so.1 -ldl", library, folder)).exits(0)
	gpus += "FI_PROVIDER=shm GINBENCH_OFI_LIBRARY=" + library + " "
	start(t, gpus+smallKV+"--transport ofi").movedKV("device")
	start(t, gpus+smallKV+"--transport ofi --gin_op get").movedKV("device")
	start(t, gpus+smallKV+"--transport ofi --mem_type host").movedKV("host")
	start(t, gpus+"REFUSE=1 "+smallKV+"--transport ofi").exits(0).says("the window is in host memory.*Bad address").movedKV("host")
	start(t, gpus+"ginbench kv --transport ofi --tokens 65536").exits(1).says("does not fit the GPU")
}

func TestVerbsKV(t *testing.T) {
	onVerbs(t, func(t *testing.T, l verbsLibrary) {
		for _, op := range []string{"put", "get"} {
			p := start(t, l.env()+" "+smallKV+"--gin_tx_depth 8 --gin_op "+op+l.flags())
			p.ranOnVerbs(l)
			p.movedKV("host")
		}
	})
}
