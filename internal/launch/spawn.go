package launch

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ginbench/ginbench/internal/launch/control"
	"github.com/ginbench/ginbench/internal/sys"
)

// A spawned rank gets its number and a socket through the environment. On the socket come the
// hub's endpoint, news of a rank's death, and end of file when the supervisor dies.
const (
	spawnRank   = "GINBENCH_RANK"
	spawnSize   = "GINBENCH_SIZE"
	spawnSocket = "GINBENCH_SUPERVISOR_FD"
)

// rankWrapper names a command, such as a profiler, to run each rank under. Tools that follow a process into its
// children hook the C library's exec, which Go does not call.
const rankWrapper = "GINBENCH_RANK_WRAPPER"

// Spawn runs this program again, with the same arguments, as a job of several ranks on this host,
// and returns the status to exit with. It passes on signals, and leaves no rank behind.
//
// The error tells of what the ranks could not report themselves, such as one being killed.
func Spawn(ranks int) (status int, err error) {
	if ranks < 1 {
		return 1, fmt.Errorf("cannot start %d ranks", ranks)
	}
	if err := sys.CheckDescriptors(2 * ranks); err != nil { // a socket to each, and a handle on its process
		return 1, fmt.Errorf("cannot start %d ranks: %w", ranks, err)
	}
	signals := sys.EndingSignals()
	defer signal.Stop(signals)

	s, err := supervise(0, ranks, ranks, control.Endpoint{Secret: []byte(rand.Text())})
	if err != nil {
		s.fail(1, err)
	}
	s.wait(signals)
	return s.status, s.err
}

type child struct {
	rank    int
	command *exec.Cmd
	socket  *os.File
}

func (c *child) String() string {
	host, _ := os.Hostname()
	return control.Member{Rank: c.rank, Host: host, PID: c.command.Process.Pid}.String()
}

type supervisor struct {
	running map[int]*child
	exits   chan *child
	status  int
	err     error
	// Both timers start when the job begins to end. Until then the supervisor sleeps.
	inspect, giveUp <-chan time.Time
}

// supervise starts count ranks of a job, from first on. After an error, those that have started still run.
func supervise(first, count, size int, endpoint control.Endpoint) (*supervisor, error) {
	s := &supervisor{running: map[int]*child{}, exits: make(chan *child, count)}
	for rank := first; rank < first+count; rank++ {
		if err := s.start(rank, size, endpoint); err != nil {
			return s, fmt.Errorf("start rank %d: %w", rank, sys.ExplainDescriptors(err))
		}
	}
	return s, nil
}

func rankCommand() (program string, args []string, err error) {
	wrapper := strings.Fields(os.Getenv(rankWrapper))
	if len(wrapper) == 0 {
		program, err = os.Executable()
		return program, os.Args, err
	}
	if program, err = exec.LookPath(wrapper[0]); err != nil {
		return "", nil, fmt.Errorf("%s: %w", rankWrapper, err)
	}
	return program, append(wrapper, os.Args...), nil
}

func (s *supervisor) start(rank, ranks int, endpoint control.Endpoint) error {
	program, args, err := rankCommand()
	if err != nil {
		return err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "rank"), os.NewFile(uintptr(pair[1]), "supervisor")
	defer func() { _ = theirs.Close() }()
	// The socket keeps its number. ExtraFiles would put it over a descriptor 3 that the user passed us.
	if _, err := unix.FcntlInt(theirs.Fd(), unix.F_SETFD, 0); err != nil {
		return errors.Join(err, ours.Close())
	}
	command := &exec.Cmd{
		Path: program, Args: args, Stdout: os.Stdout, Stderr: os.Stderr,
		Env: append(os.Environ(), spawnRank+"="+strconv.Itoa(rank), spawnSize+"="+strconv.Itoa(ranks),
			spawnSocket+"="+strconv.Itoa(pair[1])),
		// A rank notices our death by itself, and saves its results, provided that it is not stopped.
		SysProcAttr: &syscall.SysProcAttr{Pdeathsig: syscall.SIGCONT},
	}
	if err = json.NewEncoder(ours).Encode(endpoint); err == nil {
		err = command.Start()
	}
	if err != nil {
		_ = ours.Close()
		return err
	}
	c := &child{rank, command, ours}
	s.running[rank] = c
	go func() {
		_ = command.Wait()
		s.exits <- c
	}()
	return nil
}

func (s *supervisor) wait(signals <-chan os.Signal) {
	for len(s.running) > 0 {
		select {
		case received := <-signals:
			for _, c := range s.running {
				_ = c.command.Process.Signal(received)
				_ = c.command.Process.Signal(syscall.SIGCONT)
			}
			s.startKillTimer()
		case c := <-s.exits:
			s.reap(c)
		case <-s.inspect:
			s.killStopped()
		case <-s.giveUp:
			for _, c := range s.running {
				s.kill(c, "did not exit")
			}
		}
	}
}

func (s *supervisor) reap(c *child) {
	delete(s.running, c.rank)
	_ = c.socket.Close()
	if s.inspect == nil {
		s.inspect = time.Tick(200 * time.Millisecond)
	}
	switch end := c.command.ProcessState.Sys().(syscall.WaitStatus); {
	case end.Signaled():
		s.fail(1, fmt.Errorf("%v was killed by %s", c, unix.SignalName(end.Signal())))
	case end.ExitStatus() != 0:
		if c.rank == 0 { // which knows best how the job ended
			s.status = end.ExitStatus()
		}
		s.fail(end.ExitStatus(), nil)
		s.tell(fmt.Errorf("%v exited with status %d", c, end.ExitStatus()))
	}
}

// fail keeps the first failure: later ones follow from it.
func (s *supervisor) fail(status int, err error) {
	if s.status == 0 {
		s.status, s.err = status, err
	}
	if err != nil {
		s.tell(err)
	}
	s.startKillTimer()
}

func (s *supervisor) tell(news error) {
	for _, c := range s.running {
		_, _ = fmt.Fprintln(c.socket, news)
	}
}

func (s *supervisor) startKillTimer() {
	if s.giveUp == nil {
		s.giveUp = time.After(3 * control.GracePeriod)
	}
}

// killStopped runs once some rank has exited, after which nobody else would notice a stopped one.
func (s *supervisor) killStopped() {
	for _, c := range s.running {
		if state, _ := processState(c.command.Process.Pid); state == 'T' {
			s.kill(c, "is stopped")
		}
	}
}

func (s *supervisor) kill(c *child, why string) {
	s.fail(1, fmt.Errorf("%v %s", c, why))
	_ = c.command.Process.Kill()
}

// listenToSupervisor returns the hub's endpoint. News of a dead rank abandons a join that is still
// under way; once the job is joined, the hub knows of it sooner.
func listenToSupervisor(interrupt, abandon context.CancelCauseFunc) (endpoint control.Endpoint, err error) {
	conn, err := inheritedSocket(os.Getenv(spawnSocket))
	if err != nil {
		return endpoint, err
	}
	// A program that this rank starts is not itself a rank.
	reporter := os.Getenv(spawnRank) == "0"
	if err := errors.Join(os.Unsetenv(spawnRank), os.Unsetenv(spawnSize), os.Unsetenv(spawnSocket)); err != nil {
		return endpoint, err
	}
	lines := bufio.NewScanner(conn)
	if !lines.Scan() {
		return endpoint, errors.New("the supervisor sent nothing")
	}
	if err := json.Unmarshal(lines.Bytes(), &endpoint); err != nil {
		return endpoint, err
	}
	go func() {
		for lines.Scan() {
			abandon(&control.Failure{Reason: lines.Text(), Quiet: !reporter})
		}
		interrupt(errLauncherDied)
	}()
	return endpoint, nil
}

func detectSpawn(getenv environment) (origin, error) {
	if getenv(spawnRank) == "" {
		return origin{}, ErrNoLauncher
	}
	return origin{variable: spawnRank}.numbered(getenv, spawnRank, spawnSize)
}
