package variables

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ginbench/ginbench/results"
)

// assignmentOf matches how shells, NCCL's log and messages give the value of some variables.
func assignmentOf(names string) *regexp.Regexp {
	return regexp.MustCompile(`\b(` + names + `)(?:(?:=| set by environment to )("(?:[^"\\\n]|\\.)*"|\S+)| to ("(?:[^"\\\n]|\\.)*"))`)
}

var (
	// ginbench quotes only the libraries' variables, but a shell in another tool's log quotes a whole command.
	ownAssignment, anyAssignment = assignmentOf(prefixes), assignmentOf(prefixes + `|[A-Z][A-Z\d_]{2,}`)
	login                        = regexp.MustCompile(`://[^/\s]*@`)
)

// Redact takes out of a text the values that may not be written: those that the environment has, and any that the text
// itself gives to a variable. The end of such a value is known only if it is quoted, so the rest of its line goes too.
func Redact(text string, environment map[string]string) string {
	return redact(text, secretsOf(environment), ownAssignment)
}

func secretsOf(environment map[string]string) *strings.Replacer {
	const shortestAlone = 12 // a shorter value may be a word of the text by chance
	var secrets [][2]string
	for name, value := range environment {
		if Value(name, value) == value {
			continue
		}
		secrets = append(secrets, [2]string{name + "=" + value, name + "=" + Withheld}, [2]string{strconv.Quote(value), Withheld})
		if len(value) >= shortestAlone {
			secrets = append(secrets, [2]string{value, Withheld})
		}
	}
	slices.SortFunc(secrets, func(a, b [2]string) int { return len(b[0]) - len(a[0]) }) // one may begin with another
	var pairs []string
	for _, secret := range secrets {
		pairs = append(pairs, secret[:]...)
	}
	return strings.NewReplacer(pairs...)
}

func redact(text string, secrets *strings.Replacer, assignment *regexp.Regexp) string {
	text = secrets.Replace(text)
	var kept strings.Builder
	for strings.ContainsAny(text, "_=") { // which spares most texts the search
		at := assignment.FindStringSubmatchIndex(text)
		if at == nil {
			break
		}
		name, start, end := text[at[2]:at[3]], max(at[4], at[6]), at[1]
		unquoted, notQuoted := strconv.Unquote(text[start:end])
		value := cmp.Or(unquoted, strings.TrimRight(text[start:end], `.,;:)"'`))
		if strings.HasPrefix(text[start:], Withheld) || Value(name, value) == value {
			kept.WriteString(text[:end])
		} else {
			kept.WriteString(text[:start] + Withheld)
			if notQuoted != nil {
				rest, _, _ := strings.Cut(text[end:], "\n")
				end += len(rest)
			}
		}
		text = text[end:]
	}
	return login.ReplaceAllLiteralString(kept.String()+text, "://"+Withheld+"@")
}

// WithoutSecrets copies a record, less the values that may not be written. A record of an older release may have
// some, and so may another tool's log.
func WithoutSecrets(record *results.Record) *results.Record {
	clean, secrets, assignment := *record, secretsOf(record.Environment), ownAssignment
	if record.Source != nil && record.Source.Tool != "ginbench" {
		assignment = anyAssignment
	}
	one := func(text string) string { return redact(text, secrets, assignment) }
	each := func(texts []string) []string {
		texts = slices.Clone(texts)
		for i := range texts {
			texts[i] = one(texts[i])
		}
		return texts
	}
	clean.Environment, clean.Error = Values(record.Environment), one(record.Error)
	clean.Command, clean.Warnings, clean.Checks = each(record.Command), each(record.Warnings), slices.Clone(record.Checks)
	for i := range clean.Checks {
		clean.Checks[i].Reason = one(clean.Checks[i].Reason)
	}
	if record.Acceptance != nil {
		a := *record.Acceptance
		a.Summary, a.Criteria, a.Drain = one(a.Summary), slices.Clone(a.Criteria), slices.Clone(a.Drain)
		for i := range a.Criteria {
			a.Criteria[i].Measured = one(a.Criteria[i].Measured)
		}
		for i := range a.Drain {
			a.Drain[i].Reasons = each(a.Drain[i].Reasons)
		}
		clean.Acceptance = &a
	}
	return &clean
}
