package launch

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/ginbench/ginbench/internal/launch/control"
	"github.com/ginbench/ginbench/internal/launch/rendezvous"
	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/internal/results/variables"
	"github.com/ginbench/ginbench/internal/sys"
)

// remoteShell gives ssh options after the user's, which therefore win. It then never asks for a password, since it has
// no terminal, and notices within a minute that a host has gone.
func remoteShell() []string {
	words := strings.Fields(cmp.Or(strings.TrimSpace(os.Getenv("GINBENCH_RSH")), "ssh"))
	if filepath.Base(words[0]) != "ssh" {
		return words
	}
	return append(words, strings.Fields("-T -o BatchMode=yes -o ConnectTimeout=20 -o ServerAliveInterval=10 -o ServerAliveCountMax=3")...)
}

// OverSSH runs this program on each of the hosts, where it must have the same path, and returns the status to exit with.
// It puts before args the flags --nnodes, --node_rank and --master_addr, which the program must put into its Nodes.
// GINBENCH_RSH names a command to use instead of ssh.
func (n Nodes) OverSSH(hosts, args []string) (status int, err error) {
	ctx, stop := sys.UntilSignalled()
	defer stop()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	coordinator := rendezvous.NewCoordinator(rendezvous.Hello{Nodes: len(hosts), Version: n.Version, Command: n.Command})
	coordinator.Secret, coordinator.Names, coordinator.Progress = []byte(rand.Text()), hosts, n.progress

	ended := make(chan *session, len(hosts))
	var sessions []*session
	for node, host := range hosts {
		s := &session{host: host, isFirst: node == 0}
		words := slices.Concat([]string{nodeFlags.size, strconv.Itoa(len(hosts)), nodeFlags.rank, strconv.Itoa(node), nodeFlags.address, overSSH}, args)
		if err := s.start(ctx, words, ended); err != nil {
			end(fmt.Errorf("cannot start host %s: %w", host, err))
			break
		}
		sessions = append(sessions, s)
		go coordinator.Attend(s.channel)
	}
	go func() {
		waiting, cancel := n.withWait(ctx)
		defer cancel()
		if err := coordinator.Run(waiting); err != nil {
			end(err)
		}
	}()
	// A host or an ssh that is stopped would never end by itself. Rank 0 may take a while to write its files.
	const firstHostsGrace = time.Minute
	var decided bool // by rank 0, which knows best how the job ended
	for range sessions {
		s := <-ended
		if lost := s.loss(); lost != nil {
			end(lost)
			continue
		}
		grace := firstHostsGrace
		if code := s.command.ProcessState.ExitCode(); s.isFirst {
			status, decided, grace = cmp.Or(code, status), true, control.GracePeriod
		} else if !decided {
			status = cmp.Or(status, code)
		}
		time.AfterFunc(grace, func() { end(fmt.Errorf("not every host ended with %s, so their connections were closed", s.host)) })
	}
	if ctx.Err() != nil && !decided {
		status = 1
	}
	return status, context.Cause(ctx)
}

// session is the connection to one host.
type session struct {
	host    string
	isFirst bool
	command *exec.Cmd
	channel *rendezvous.Channel
	// Until the program has introduced itself, standard error is that of ssh and the shell.
	introduced bool
	preamble   []string // its last lines
}

// exports is the first line of a host's standard input. A value may be a token, which any user could read in a command line.
func exports() string {
	var line strings.Builder
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); variables.OfLibrary(name) {
			line.WriteString(text.CommandLine([]string{"export", entry}) + ";")
		}
	}
	return strings.ReplaceAll(line.String(), "\n", `'"${IFS#??}"'`) + "\n" // the shell's third separator is a line feed
}

func remoteCommand(args []string) (string, error) {
	program, err := exec.LookPath(os.Args[0]) // which, unlike os.Executable, keeps the name of a link
	if err == nil || errors.Is(err, exec.ErrDot) {
		program, err = filepath.Abs(program)
	}
	folder, noFolder := os.Getwd()
	script := fmt.Sprintf(`read -r exports; eval "$exports"; cd %s 2>/dev/null; exec %s`, text.CommandLine([]string{folder}),
		text.CommandLine(slices.Concat([]string{"env", program}, args)))
	return text.CommandLine([]string{"sh", "-c", script}), cmp.Or(err, noFolder) // the login shell may be of any kind
}

// start has the host end when ctx does. It is told so, and given time to save its record.
func (s *session) start(ctx context.Context, args []string, ended chan<- *session) error {
	remote, err := remoteCommand(args)
	if err != nil {
		return err
	}
	rsh := remoteShell()
	s.command = exec.CommandContext(ctx, rsh[0], append(rsh[1:], s.host, remote)...)
	stdin, err := s.command.StdinPipe()
	if err != nil {
		return err
	}
	stderr, toStderr := io.Pipe()
	messages, toMessages := io.Pipe()
	s.channel = rendezvous.NewChannel(messages, stdin)
	s.command.Stdout, s.command.Stderr = &afterMark{}, toStderr
	s.command.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // or Ctrl-C would end ssh before the host has spoken, and a prompt would stop it
	s.command.WaitDelay = 3 * control.GracePeriod
	s.command.Cancel = func() error {
		s.channel.Send(rendezvous.Message{Failure: context.Cause(ctx).Error()})
		return stdin.Close()
	}
	if err := s.command.Start(); err != nil {
		return err
	}
	_, _ = io.WriteString(stdin, exports()) // a host that does not read it is reported when it ends
	go func() {
		for ; ctx.Err() == nil; time.Sleep(heartbeat) {
			s.channel.Send(rendezvous.Message{})
		}
	}()
	go func() {
		_ = s.command.Wait() // the status says all
		if ctx.Err() != nil {
			_ = syscall.Kill(-s.command.Process.Pid, syscall.SIGKILL) // whatever a wrapper has started
		}
		_ = toStderr.Close()
	}()
	go func() {
		s.sort(stderr, toMessages)
		_ = toMessages.Close()
		ended <- s
	}()
	return nil
}

// afterMark passes on a host's standard output, without what its shell has printed first.
type afterMark struct {
	before []byte // as much as could be the start of the mark
	seen   bool
}

func (w *afterMark) Write(output []byte) (int, error) {
	rest := output
	if !w.seen {
		w.before = append(w.before[max(0, len(w.before)-len(messageMark)):], output...)
		_, rest, w.seen = bytes.Cut(w.before, []byte(messageMark))
	}
	_, err := os.Stdout.Write(rest)
	return len(output), err
}

// sort takes the messages out of the host's standard error, and prints the rest.
func (s *session) sort(stderr io.Reader, messages io.Writer) {
	for lines := bufio.NewReaderSize(stderr, rendezvous.MaxMessageBytes); ; {
		line, err := lines.ReadSlice('\n')
		line, message, isMessage := bytes.Cut(line, []byte(messageMark))
		if s.introduced {
			_, _ = os.Stderr.Write(line)
		} else if said := strings.TrimSpace(string(line)); said != "" {
			s.preamble = append(s.preamble[max(0, len(s.preamble)-2):], text.Printable(said))
		}
		if isMessage {
			s.introduced = true
			_, _ = messages.Write(message) // which fails only if the message is garbled, and the host then counts as missing
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return
		}
	}
}

// loss is nil if the host's program has ended by itself, and so has reported any failure.
func (s *session) loss() error {
	const sshFailed = 255
	switch code := s.command.ProcessState.ExitCode(); {
	case !s.introduced:
		return fmt.Errorf("host %s did not start this version of ginbench (%v): %s", s.host, s.command.ProcessState, cmp.Or(strings.Join(s.preamble, "; "), "it said nothing"))
	case code == sshFailed || code < 0 || code > 128:
		return fmt.Errorf("host %s was lost: its process was killed, or the connection broke (%v)", s.host, s.command.ProcessState)
	}
	return nil
}
