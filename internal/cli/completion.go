package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ginbench/ginbench/internal/run"
)

// completionCommand is a function because the command consults the table that lists it.
func completionCommand() command {
	return command{name: "completion", operands: "bash|zsh|fish", new: func(command, *pflag.FlagSet) action { return completionTool{} },
		summary: "Print a script for tab completion in bash, zsh or fish.", examples: []string{
			"source <(ginbench completion bash)",
			"ginbench completion fish >~/.config/fish/completions/ginbench.fish",
		}}
}

type completionTool struct{ tool }

func everyCommand() []command { return slices.Insert(commands(), 0, defaultCommand) }

func (completionTool) run(in *invocation) (int, error) {
	var script string
	switch strings.Join(in.operands, " ") {
	case "bash":
		script = bashCompletion()
	case "zsh":
		script = "autoload -U +X compinit bashcompinit && compinit -i && bashcompinit\n" + bashCompletion()
	case "fish":
		script = fishCompletion()
	default:
		return 0, usagef("name a shell: bash, zsh or fish")
	}
	_, err := io.WriteString(in.stdout, script)
	return run.ExitOK, err
}

// eachFlag visits the flags that a command's help lists, with the words that each takes, if it takes one of a few.
func (c command) eachFlag(visit func(flag *pflag.Flag, words string)) {
	_, flags := c.start()
	flags.VisitAll(func(flag *pflag.Flag) {
		var words string
		if value, ok := flag.Value.(interface{ words() []string }); ok {
			words = strings.Join(value.words(), " ")
		}
		if !flag.Hidden {
			visit(flag, words)
		}
	})
}

func bashCompletion() string {
	var values, flags strings.Builder
	for _, c := range everyCommand() {
		var names []string
		c.eachFlag(func(flag *pflag.Flag, words string) {
			spellings := fmt.Sprintf("%s:--%s", c.name, flag.Name)
			names = append(names, "--"+flag.Name)
			if flag.Shorthand != "" {
				spellings += fmt.Sprintf(" | %s:-%s", c.name, flag.Shorthand)
			}
			if words != "" {
				fmt.Fprintf(&values, "\t%s) words='%s' ;;\n", spellings, words)
			}
		})
		fmt.Fprintf(&flags, "\t%s:-*) words='%s' ;;\n", c.name, strings.Join(names, " "))
	}
	return fmt.Sprintf(`_ginbench() {
	local name='' words='' word current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD-1]}
	for word in "${COMP_WORDS[@]:1:$((COMP_CWORD-1))}"; do
		case $word in %s) name=$word && break ;; esac
	done
	case $name:$current in
%s	:*) words='%s' ;;
	esac
	case $name:$previous in
%s	esac
	COMPREPLY=($(compgen -W "$words" -- "$current"))
}
complete -o default -F _ginbench ginbench
`, strings.Join(commandNames(), " | "), &flags, strings.Join(commandNames(), " "), &values)
}

func fishCompletion() string {
	var script strings.Builder
	quoted := strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace
	beforeAny := "not __fish_seen_subcommand_from " + strings.Join(commandNames(), " ")
	for _, c := range everyCommand() {
		when := beforeAny
		if c.name != "" {
			when = "__fish_seen_subcommand_from " + c.name
			fmt.Fprintf(&script, "complete -c ginbench -f -n '%s' -a %s -d '%s'\n", beforeAny, c.name, quoted(c.summary))
		}
		c.eachFlag(func(flag *pflag.Flag, words string) {
			_, usage := pflag.UnquoteUsage(flag)
			fmt.Fprintf(&script, "complete -c ginbench -n '%s' -l %s -d '%s'", when, flag.Name, quoted(usage))
			if flag.Shorthand != "" {
				script.WriteString(" -s " + flag.Shorthand)
			}
			if words != "" {
				fmt.Fprintf(&script, " -x -a '%s'", words)
			} else if flag.NoOptDefVal == "" {
				script.WriteString(" -r")
			}
			script.WriteString("\n")
		})
	}
	return script.String()
}
