package ingest

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

// command is a tool's command line, which says what its table does not.
type command struct {
	launcher string // all before the program
	program  string
	args     []string
}

var (
	toolCommand = regexp.MustCompile(`\b(\w+_perf(?:_mpi)?|osu_\w+|ib_\w+_(?:bw|lat)|ucx_perftest)(?:\s+|$)([^|;&<>#]*)`)
	rankFlag    = regexp.MustCompile(`\b(?:mpirun|mpiexec|srun)\b.*? (?:--?np[ =]|--ntasks[ =]|-n) *(\S+)`)
)

// noteCommand keeps a command line for the next table. One that a shell has traced or prompted for was really run.
// Others may be the listing of a script, so they count only as far as they agree.
func (r *logReader) noteCommand(l *line) {
	commands := r.ahead.commands
	if n := len(commands); n > 0 && len(commands[n-1].args) < 256 && slices.Index(commands[n-1].args, `\`) >= 0 {
		commands[n-1].args = append(slices.DeleteFunc(commands[n-1].args, func(arg string) bool { return arg == `\` }), strings.Fields(l.text)...)
		return
	}
	if !containsAny(l.text, "_perf", "osu_", "ib_") {
		return
	}
	match := toolCommand.FindStringSubmatchIndex(l.text)
	if match == nil {
		return
	}
	c := command{l.text[:match[0]], l.text[match[2]:match[3]], strings.Fields(l.text[match[4]:match[5]])}
	switch {
	case startsCommand(l):
		r.ahead.commands = []command{c}
	case len(commands) < 64 && (slices.ContainsFunc(c.args, isArgument) || containsAny(c.launcher, "mpirun", "mpiexec", "srun")):
		r.ahead.commands = append(r.ahead.commands, c)
	}
}

// isArgument tells a command from a remark that names a program.
func isArgument(word string) bool {
	return word == `\` || osuMemories[word] != "" || strings.HasPrefix(word, "-") && strings.Trim(word, "-") != ""
}

// agreed gives what all the commands of a tool say, or unknown if they differ. It is empty if there are none.
func (h hints) agreed(tool string, say func(command) string) (said string) {
	seen := false
	for _, c := range h.commands {
		if !strings.Contains(c.program, tool) {
			continue
		}
		if seen && say(c) != said {
			return unknown
		}
		said, seen = say(c), true
	}
	return said
}

const unknown = "unknown"

// ranks is the number that the launcher was given.
func (c command) ranks() string {
	if flag := rankFlag.FindStringSubmatch(c.launcher); flag != nil && !slices.Contains(c.args, ":") { // which joins several programs
		return flag[1]
	}
	return ""
}

// option is one of a tool's that shapes its figures.
type option struct {
	short, long string
	usual       string // its default, or noValue
}

const noValue = "-"

// value follows getopt_long: the last use counts, and a name may be cut short. It is empty for the default.
func (o option) value(c command) (value string) {
	for i, arg := range c.args {
		name, attached, _ := strings.Cut(arg, "=")
		switch {
		case o.short != "" && strings.HasPrefix(arg, o.short):
			value = arg[len(o.short):]
		case len(name) >= 5 && strings.HasPrefix(o.long, name) && name != "--memory": // which is whole in nccl-tests
			value = attached
		default:
			continue
		}
		if o.usual == noValue {
			return "on"
		}
		if value == "" && i+1 < len(c.args) {
			value = c.args[i+1]
		}
	}
	value = fmt.Sprintf("%.40s", strings.Trim(value, `'"`))
	return text.If(value != o.usual, value)
}

// addOptions keeps the rows apart from those of other settings.
func (h hints) addOptions(row *results.Row, tool string, options ...option) {
	for _, o := range options {
		o.addTo(row, h.agreed(tool, o.value))
	}
}

// addTo puts the option into the engine as a user would type it, unless it has its default or is there already.
func (o option) addTo(row *results.Row, value string) {
	name := cmp.Or(o.short, o.long)
	if value != "" && value != o.usual && !slices.Contains(strings.Fields(row.Engine), name) {
		row.Engine = text.Words(row.Engine, name, text.If(o.usual != noValue, value))
	}
}
