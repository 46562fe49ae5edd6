package launch

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
)

// Slurm numbers its batch, interactive and external steps from here up. They run one process.
const firstSpecialStep = 0xfffffff0

func (env environment) inSlurmStep() bool {
	return env("SLURM_STEP_ID") != "" && env("SLURM_STEP_NUM_TASKS") != "" && uint64(env.number("SLURM_STEP_ID")) < firstSpecialStep
}

// detectSlurm finds srun --mpi=none.
func detectSlurm(getenv environment) (origin, error) {
	if !getenv.inSlurmStep() {
		return origin{}, ErrNoLauncher
	}
	if getenv.number("SLURM_STEP_NUM_TASKS") == 1 {
		if getenv.number(getenv.scheduler().size) > 1 {
			return origin{}, ErrNoLauncher // the step is one node of a larger job
		}
		if err := getenv.refuseSeveral(); err != nil {
			return origin{}, err
		}
	}
	found := origin{variable: "SLURM_STEP_ID", remote: getenv.number("SLURM_STEP_NUM_NODES") != 1}
	found, err := found.numbered(getenv, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS")
	if err != nil {
		return origin{}, err
	}
	return found, getenv.refuseOtherMPIJob(found)
}

func openSlurm(_ context.Context, o *origin) (bootstrap, error) { return newRendezvousFile(*o), nil }

// rendezvousFile carries the endpoint under srun --mpi=none, which offers no channel. The file holds
// the job's secret, so only its owner can read it, and it lasts only until the ranks have joined.
type rendezvousFile struct {
	rank    int
	wrapped bool
	step    string
	paths   []string // candidates, of which rank 0 writes the first that it can
	written string
}

func newRendezvousFile(o origin) *rendezvousFile {
	f := &rendezvousFile{rank: o.rank, wrapped: o.wrapped, step: os.Getenv("SLURM_JOB_ID") + "." + os.Getenv("SLURM_STEP_ID")}
	folders := []string{os.Getenv("HOME"), os.Getenv("SLURM_SUBMIT_DIR"), "."}
	if chosen := os.Getenv("GINBENCH_MEETING_DIR"); chosen != "" {
		folders = []string{chosen}
	} else if !o.remote {
		folders = append([]string{os.TempDir()}, folders...)
	}
	// These tell a requeued job, or one on another cluster, from an earlier one of this number. They
	// are the same in every component of a heterogeneous step, which srun's port is not.
	instance := crc32.ChecksumIEEE(fmt.Appendln(nil,
		os.Getenv("SLURM_CLUSTER_NAME"), os.Getenv("SLURM_RESTART_COUNT"), os.Getenv("SLURM_STEP_NODELIST")))
	name := filepath.Base(fmt.Sprintf(".ginbench-%s-%08x", f.step, instance))
	for _, folder := range folders {
		if folder != "" {
			f.paths = append(f.paths, filepath.Join(folder, name))
		}
	}
	return f
}

const rendezvousAdvice = "set GINBENCH_MEETING_DIR to a folder that all nodes share, or use srun --mpi=pmix or --mpi=pmi2"

func (f *rendezvousFile) Broadcast(ctx context.Context, data []byte) ([]byte, error) {
	if f.rank == 0 {
		return data, f.write(data)
	}
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		for _, path := range f.paths {
			if data, err := readPrivate(path); err == nil {
				return data, nil
			}
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: rank 0 did not start, or its file is not visible here as %s; %s",
				context.Cause(ctx), strings.Join(f.paths, " or "), rendezvousAdvice)
		case <-time.After(pause):
		}
	}
}

func (f *rendezvousFile) write(data []byte) (err error) {
	for _, path := range f.paths {
		err = renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
		if err == nil {
			f.written = path
			return nil
		}
	}
	return fmt.Errorf("%w; %s", err, rendezvousAdvice)
}

// readPrivate refuses a file that another user could have planted or read.
func readPrivate(path string) ([]byte, error) {
	// Opening the folder makes NFS check it again, instead of remembering that the file was absent.
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_ = folder.Close()
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Mode().Perm()&0o077 != 0 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return nil, errors.New("not a private file")
	}
	return io.ReadAll(io.LimitReader(file, 1<<20))
}

func (f *rendezvousFile) Forget(context.Context) {
	if f.written != "" {
		_ = os.Remove(f.written)
	}
}

// Abort kills the step, since srun by default waits for every task however the others ended. If the
// tasks are scripts or shells, which may have more to do, it only wakes the ranks that are stopped.
func (f *rendezvousFile) Abort(ctx context.Context) {
	f.Forget(ctx)
	signal := "--signal=KILL"
	if f.wrapped {
		signal = "--signal=CONT"
	}
	_ = exec.CommandContext(ctx, "scancel", signal, "--", f.step).Run()
}

func (f *rendezvousFile) Finalize(ctx context.Context) { f.Forget(ctx) }
