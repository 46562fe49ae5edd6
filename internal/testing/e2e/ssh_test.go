package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/needs"
	"github.com/ginbench/ginbench/results"
)

// withSSH starts sshd on both hosts of a new cluster. It gives the words that run a command on n1, where ssh needs no password.
func withSSH(t *testing.T) (hosts, string) {
	h := ownCluster(t, 2, 1)
	sshd := program(t, "ssh", "/usr/sbin/sshd")
	start(t, "ssh-keygen -q -t ed25519 -f "+string(h)+"/key -N", "").exits(0)
	write(t, string(h)+"/sshd", fmt.Sprintf("HostKey %s/key\nAuthorizedKeysFile %[1]s/key.pub\nStrictModes no\nPidFile none\nSetEnv CUDA_VISIBLE_DEVICES=-1\n", h))
	write(t, string(h)+"/ssh", fmt.Sprintf("IdentityFile %s/key\nStrictHostKeyChecking no\nUserKnownHostsFile /dev/null\n", h))
	for _, host := range []string{"n1", "n2"} {
		start(t, fmt.Sprintf("%s/run %[1]s/rsh %s mkdir -p /run/sshd && mount --bind %[1]s/ssh /etc/ssh/ssh_config && %[3]s -f %[1]s/sshd", h, host, sshd)).exits(0)
	}
	return h, string(h) + "/run env --default-signal "
}

// pidOf gives the oldest process whose command line matches.
func (p *process) pidOf(pattern string) (pid int) {
	must(fmt.Sscan(p.beside("pgrep", "-of", pattern), &pid))
	return pid
}

func TestHostsOverSSH(t *testing.T) {
	h, inside := withSSH(t)
	t.Run("a run", func(t *testing.T) {
		const label = `it's "$HOME"; echo *`
		p := start(t, inside+"NCCL_DEBUG=WARN ginbench bw --hosts n[1-2] -b 8 -e 8 -n 5 --format json --label", "note="+label).exits(0)
		record := p.hasRanksOn("n1", "n2")
		if got, want := [3]string{record.Launcher, record.Labels["note"], record.Environment["NCCL_DEBUG"]}, [3]string{"ssh", label, "WARN"}; got != want {
			p.fatalf("got %q, want %q", got, want)
		}
	})
	t.Run("a verdict", func(t *testing.T) {
		limits := write(t, t.TempDir()+"/limits.toml", "[[limit]]\ntest = \"all_reduce\"\nbytes = \"1K\"\nmin_bus_gb_per_s = 1e6")
		start(t, inside+"ginbench accept --hosts n2,n1 -e 1K --threshold 500 --limits "+limits).exits(3).prints("^rejected: ")
	})
	t.Run("the name of nccl-tests", func(t *testing.T) {
		start(t, inside+asProgram(t, "all_reduce_perf")+" --hosts n1,n2 -g 2 -e 8 -n 2 --repeat 2").exits(0).prints(`(?s)Rank  3 Group  0 Pid +\d+ on +n2.*Rank  3 `)
	})
	underWay := func(t *testing.T) (p *process, pids []int, file string) {
		file = filepath.Join(t.TempDir(), "record.json")
		p = start(t, inside+"ginbench"+endless+"--hosts n1,n2 -J "+file)
		pids = p.pids(2)
		p.awaitRows(file, 2)
		return p, pids, file
	}
	for signal, status := range map[string]int{"INT": 1, "KILL": anyStatus} {
		t.Run("SIG"+signal, func(t *testing.T) {
			p, pids, file := underWay(t)
			p.signal(signal, p.pidOf("ginbench ping .*--hosts"))
			p.exits(status).leavesNoneOf(pids)
			p.kept(file, results.Interrupted, "")
		})
	}
	t.Run("a broken connection", func(t *testing.T) {
		p, pids, _ := underWay(t)
		p.signal("KILL", p.pidOf("^ssh .* n2 "))
		p.exits(1).says("^ginbench: host n2 was lost").leavesNoneOf(pids)
	})
	t.Run("no such host", func(t *testing.T) {
		start(t, inside+"ginbench --hosts n1,n9").exits(1).says("^ginbench: host n9 did not start .*Could not resolve")
	})
	t.Run("another binary", func(t *testing.T) {
		folder := t.TempDir()
		start(t, "cp ginbench "+folder).exits(0)
		other := must(build("another-version", "../../../cmd/ginbench", "-tags", ownTags(), "-ldflags=-X=main.version=v0.0.1"))
		h.on(t, "n2", "mount -t tmpfs none "+folder).exits(0)
		command := inside + filepath.Join(folder, filepath.Base(ginbench))
		start(t, command+" --hosts n1,n2").exits(1).says("^ginbench: host n2 did not start .*No such file")
		h.on(t, "n2", "cp "+other+" "+strings.TrimPrefix(command, inside)).exits(0)
		start(t, command+" --hosts n1,n2").exits(1).says("^ginbench: host n2 was refused, because it runs ginbench v0.0.1")
	})
}

func TestHostsTakesAnotherRemoteShell(t *testing.T) {
	rsh := script(t, `shift; echo Welcome; exec sh -c "$*"`)
	start(t, "env GINBENCH_RSH="+rsh+" ginbench --hosts a,b -n 100 --format json").exits(0).hasTheFourVariants("ssh")
	start(t, "ginbench --hosts=-oProxyCommand=x").exits(2).says("names of hosts")
}

func TestAStuckRemoteShellNeitherHangsNorStays(t *testing.T) {
	needs.Time(t)
	file := filepath.Join(t.TempDir(), "pid")
	rsh := script(t, `sh -c "$2"; [ $1 = a ] || { sleep 777 & echo $! >`+file+`; wait; }`)
	p := start(t, "env GINBENCH_RSH="+rsh+" ginbench --hosts a,b -n 100 --format json").exits(0).says("not every host ended with a")
	p.hasTheFourVariants("ssh")
	p.leavesNoneOf([]int{must(strconv.Atoi(strings.TrimSpace(string(must(os.ReadFile(file))))))})
}

func TestVariablesReachAHostWithoutBeingInACommandLine(t *testing.T) {
	const awkward = "it's \"$HOME\" \\n;\n`id`"
	t.Setenv("NCCL_PLUGIN_TOKEN", secret)
	t.Setenv("UCX_NOTE", awkward)
	file, spy := filepath.Join(t.TempDir(), "commands"), t.TempDir()
	// A host starts ginbench through env, which here also notes the value, since no record has it.
	if err := os.Symlink(script(t, `printf %s "$UCX_NOTE" >`+spy+`/note; exec "$@"`), spy+"/env"); err != nil {
		t.Fatal(err)
	}
	rsh := script(t, `printf '%s\n' "$2" >>`+file+`; exec env -i PATH="`+spy+`:$PATH" CUDA_VISIBLE_DEVICES= sh -c "$2"`)
	start(t, "env GINBENCH_RSH="+rsh+" ginbench --hosts a,b -n 100").exits(0)
	if got := string(must(os.ReadFile(spy + "/note"))); got != awkward {
		t.Errorf("the variable is %q, want %q", got, awkward)
	}
	if commands := string(must(os.ReadFile(file))); strings.Contains(commands, secret) {
		t.Errorf("the token is in %s", commands)
	}
}
