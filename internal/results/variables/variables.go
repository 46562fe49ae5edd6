// Package variables decides what ginbench may write of an environment, which is full of secrets. A value is written
// only if it is that of a known setting, or is a number or a switch. Of any other, only that it was set.
package variables

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

// Withheld stands for a value that may be a secret.
const Withheld = "(set)"

const prefixes = `(?:NCCL|OFI_NCCL|UCX|FI)_\w+`

var ofLibrary = regexp.MustCompile(`^` + prefixes + `$`)

// OfLibrary reports whether a variable is meant for NCCL, UCX or libfabric, and so may change what is measured.
func OfLibrary(name string) bool { return ofLibrary.MatchString(name) }

var (
	numberOrSwitch = regexp.MustCompile(`^(?i:[-+]?\d{1,12}(\.\d{1,6})?([kmgt]?b?(ps)?|[num]?s|%)|0x[\da-f]{1,8}|` +
		`y|n|yes|no|on|off|true|false|auto|try|inf|all|none|default)$`)
	// A password may be all digits.
	credentialName = regexp.MustCompile(`(?i)TOKEN|SECRET|AUTH|CRED|BEARER|COOKIE|SESSION|PWD|PASS(W|PH|C)|(API|ACCESS)KEY|_(KEY|PASS|PIN|OTP)(_|$)`)
	// No setting takes a URL, a login, a header or a comment.
	notASetting = regexp.MustCompile(`(?i)://|[@?#\x00-\x1f]|\w=|bearer|authorization`)
)

// Value returns a variable's value if that may be written, and otherwise Withheld.
func Value(name, value string) string {
	switch {
	case value == "":
	case isKnown(name) && !notASetting.MatchString(value):
	case numberOrSwitch.MatchString(value) && !credentialName.MatchString(name):
	default:
		return Withheld
	}
	return value
}

// Own has this process's variables that belong in a record, with their true values.
func Own() map[string]string {
	own := map[string]string{}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); value != "" && (OfLibrary(name) || isKnown(name)) {
			own[name] = value
		}
	}
	return own
}

// Values applies Value to each variable.
func Values(environment map[string]string) map[string]string {
	values := maps.Clone(environment)
	for name, value := range environment {
		values[name] = Value(name, value)
	}
	return values
}

func isKnown(name string) bool {
	return slices.Contains(known, name) || ofUCXTransport.MatchString(name)
}
