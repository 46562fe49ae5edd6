package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const hush = "hunter2"

// keepsQuiet fails if the secret is in what a process printed, or in any file that matches.
func (p *process) keepsQuiet(patterns ...string) {
	p.t.Helper()
	if strings.Contains(p.stdout.String()+p.stderr.String(), hush) {
		p.fatalf("the secret is printed")
	}
	for _, pattern := range patterns {
		files := must(filepath.Glob(pattern))
		if files == nil {
			p.fatalf("there is no %s", pattern)
		}
		for _, file := range files {
			if strings.Contains(string(must(os.ReadFile(file))), hush) {
				p.fatalf("the secret is in %s", file)
			}
		}
	}
}

func TestNoSecretOfTheEnvironmentIsWritten(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("NCCL_OTEL_HEADERS", "Authorization=Bearer "+hush)
	t.Setenv("UCX_BEARER", hush)
	t.Setenv("NCCL_TOPO_FILE", "https://user:"+hush+"@host/topo.xml")
	t.Setenv("FI_PROVIDER", "user:"+hush+"@host")
	t.Setenv("NCCL_CONF_FILE", write(t, t.TempDir()+"/nccl.conf", "NCCL_X=Bearer "+hush+"\nNCCL_IB_HCA=user:"+hush+"@host\n"))
	p := start(t, "ginbench -n 5 -J "+folder+"/record.json --store "+folder+"/store").exits(0)
	p.keepsQuiet(folder+"/record.json", folder+"/store/*")
	if got := p.recordIn(folder + "/record.json").Environment["UCX_BEARER"]; got != "(set)" {
		t.Errorf("the variable is recorded as %q", got)
	}
	for _, command := range []string{"info", "info --format json", "doctor", "doctor --format json", "-n 5 --transport ofi --format json"} {
		start(t, "ginbench "+command).exits(anyStatus).keepsQuiet()
	}
}

func TestTheSecretsOfAnOldRecordStayInIt(t *testing.T) {
	record := start(t, "env NCCL_X=1 ginbench -n 5 --format json").exits(0).stdout.String()
	base := write(t, t.TempDir()+"/base.json", record)
	old := write(t, t.TempDir()+"/old.json", strings.NewReplacer(`"NCCL_X": "1"`, `"NCCL_X": "`+hush+`"`, `"started": "20`, `"started": "19`).Replace(record))
	start(t, "ginbench show --format json "+old).exits(0).prints(hush)
	for _, format := range []string{"table", "json", "markdown", "junit"} {
		start(t, "ginbench compare "+base+" "+old+" --format "+format).exits(anyStatus).keepsQuiet()
	}
	start(t, "ginbench compare "+base+" "+old).exits(anyStatus).prints(`NCCL_X: was 1, now \(set\)`)
	page := t.TempDir() + "/page.html"
	start(t, "ginbench report "+old+" --pinned "+base+" -o "+page).exits(anyStatus).keepsQuiet(page)
}

func TestALogIsImportedWithoutItsSecrets(t *testing.T) {
	store := t.TempDir()
	log := write(t, t.TempDir()+"/osu.log", "# OSU MPI Latency Test v7.4\n# Size Latency (us)\n1 1.25\n"+
		"job.sh: line 3: 77 Segmentation fault UCX_BEARER="+hush+" osu_latency\n")
	for _, format := range []string{"table", "json", "csv"} {
		start(t, "ginbench show --format "+format+" "+log).exits(0).keepsQuiet()
	}
	start(t, "ginbench import "+log+" --store "+store).exits(0).keepsQuiet(store + "/*")
	start(t, "ginbench show "+store).exits(0).prints(`UCX_BEARER=\(set\)`)
}
