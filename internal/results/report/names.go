package report

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ginbench/ginbench/internal/results/format"
	"github.com/ginbench/ginbench/internal/results/history"
	"github.com/ginbench/ginbench/internal/results/schema"
	"github.com/ginbench/ginbench/internal/results/series"
)

// sharedOptions are the terms of the variant that all the curves have.
func sharedOptions(curves []*curve) (shared schema.Variant) {
	for i, c := range curves {
		if i == 0 {
			shared = c.Variant
		}
		shared = shared.Common(c.Variant)
	}
	return shared
}

func withoutOptions(c series.Curve, options schema.Variant) series.Curve {
	c.Variant = c.Variant.Without(options)
	return c
}

// shortener takes the shared options out of the curves' names, in whatever sentence those stand.
func shortener(curves []*curve, shared schema.Variant) *strings.Replacer {
	var pairs []string
	for _, c := range curves {
		if shared != (schema.Variant{}) {
			pairs = append(pairs, c.String(), withoutOptions(c.Curve, shared).String())
		}
	}
	return strings.NewReplacer(pairs...)
}

// storedFile matches the path of a store's record, which is named for its time and a hash.
var storedFile = regexp.MustCompile(`[^\s"]*(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)Z-[0-9a-f]{24}\.json`)

// withoutHashes names a stored launch by its time.
func withoutHashes(text string) string {
	return storedFile.ReplaceAllString(text, "of $1-$2-$3 $4:$5:$6")
}

// launchName is a launch's date, and its file if a person has named that.
func launchName(l history.Launch) string {
	if l.File == "" || storedFile.MatchString(l.File) {
		return history.Date(l.Time)
	}
	return history.Date(l.Time) + " (" + l.Name() + ")"
}

// commandsOf says once what made each launch: its command, or the log that it was read from.
func commandsOf(launches ...*series.Launch) (commands []string) {
	for _, l := range launches {
		command := format.CommandLine(l.Command)
		if command == "" && l.Source != nil {
			command = "# " + cmp.Or(l.Source.Tool, "a log") + ", read from " + filepath.Base(l.Source.File)
		}
		if command != "" && !slices.Contains(commands, command) {
			commands = append(commands, command)
		}
	}
	return commands
}
