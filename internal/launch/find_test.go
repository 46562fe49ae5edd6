package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWhichLauncher(t *testing.T) {
	const step = "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=3 "
	for variables, want := range map[string]string{
		"":                              ErrNoLauncher.Error(),
		"SLURM_PROCID=0 SLURM_NTASKS=4": ErrNoLauncher.Error(),
		"WORLD_SIZE=8":                  ErrNoLauncher.Error(),
		"SLURM_STEP_ID=4294967290 SLURM_STEP_NUM_TASKS=1 SLURM_PROCID=0": ErrNoLauncher.Error(),
		step:                         "slurm 3/4",
		step + "WORLD_SIZE=4 RANK=3": "slurm 3/4",
		step + "PMIX_NAMESPACE=s PMIX_RANK=3 SLURM_PMIX_MAPPING_SERV=x":      "pmix 3/4",
		step + "PMIX_NAMESPACE=o PMIX_RANK=1 OMPI_COMM_WORLD_SIZE=2":         "pmix 1/2",
		step + "PMIX_NAMESPACE=s PMIX_RANK=3 PMI_FD=6 PMI_RANK=0 PMI_SIZE=2": "pmi 0/2",
		step + "OMPI_COMM_WORLD_SIZE=2":                                      "OMPI_COMM_WORLD_SIZE=2",
		"TORCHELASTIC_RUN_ID=none RANK=5 WORLD_SIZE=8 " + step:               "torchrun 5/8",
		"WORLD_SIZE=2 RANK=1":            "WORLD_SIZE=2",
		"PMI_PORT=n1:4000 PMI_ID=1":      "PMI_PORT",
		"PMI_FD=6 PMI_RANK=2 PMI_SIZE=2": `PMI_RANK="2"`,
		"PMI_FD=6 PMI_RANK=0":            `PMI_SIZE=""`,
	} {
		found, err := findOrigin(environmentOf(variables))
		got := fmt.Sprintf("%s %d/%d", found.launcher.name, found.rank, found.size)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", variables, got, want)
		}
	}
}

func TestTheRendezvousFileIsPrivate(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("GINBENCH_MEETING_DIR", folder)
	writer, reader := newRendezvousFile(origin{rank: 0}), newRendezvousFile(origin{rank: 1})
	if _, err := writer.Broadcast(t.Context(), []byte("secret")); err != nil {
		t.Fatal(err)
	}
	if data, err := reader.Broadcast(t.Context(), nil); err != nil || string(data) != "secret" {
		t.Errorf("got %q, %v", data, err)
	}
	link := filepath.Join(folder, "link")
	if err := os.Symlink(writer.written, link); err != nil {
		t.Fatal(err)
	}
	if _, err := readPrivate(link); err == nil {
		t.Error("a link was followed")
	}
	if err := os.Chmod(writer.written, 0o644); err != nil {
		t.Fatal(err)
	}
	if _, err := readPrivate(writer.written); err == nil {
		t.Error("a file that others can read was trusted")
	}
}

func TestTheProbeOfPMIxLooksWhereAJobWould(t *testing.T) {
	t.Setenv(pmixVariable, t.TempDir()+"/libpmix.so")
	if _, absent := probePMIx(); absent == nil || !strings.Contains(absent.Error(), pmixVariable) {
		t.Errorf("a library that does not exist gave %v", absent)
	}
}
