// Package ncclconf finds NCCL's settings where NCCL does: in the environment, and then in its files.
package ncclconf

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/ginbench/ginbench/internal/sys/bounded"
)

// Setting is a variable with its value.
type Setting struct {
	Name, Value string
	File        string // empty for the environment
}

func (s Setting) String() string {
	if s.File == "" {
		return s.Name + "=" + s.Value
	}
	return s.Name + "=" + s.Value + " in " + s.File
}

// Config is the environment, and what some files add to it. Its zero value has no files.
type Config struct {
	fromFiles map[string]Setting
	// Warnings name the files that cannot be read, and the lines that are meant to set something but do not.
	Warnings []string
}

// Files lists those that NCCL reads, in order.
func Files() []string {
	return []string{cmp.Or(os.Getenv("NCCL_CONF_FILE"), os.Getenv("HOME")+"/.nccl.conf"), "/etc/nccl.conf"}
}

const maxFileBytes = 1 << 20

// Read keeps the first value of each variable. A file need not exist.
func Read(files ...string) Config {
	c := Config{fromFiles: map[string]Setting{}}
	for _, file := range files {
		text, err := readFile(file)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			c.Warnings = append(c.Warnings, fmt.Sprintf("NCCL's settings in %s are not used: %v", file, err))
		}
		for number, line := range strings.Split(text, "\n") {
			c.take(file, number+1, strings.TrimSuffix(line, "\r"))
		}
	}
	return c
}

func readFile(name string) (string, error) {
	text, err := bounded.ReadFile(name, maxFileBytes)
	switch {
	case strings.ContainsRune(text, 0):
		return "", errors.New("the file is not plain text in UTF-8")
	case strings.Contains(text, "\r") && !strings.Contains(text, "\n"):
		return "", errors.New("its lines end in carriage returns, which NCCL does not take for line ends")
	}
	return text, err
}

var variableName = regexp.MustCompile(`(?i)NCCL_\w+`)

// take follows NCCL, for which all before the first = is the name. So "export NCCL_IB_TC=106" sets nothing.
func (c *Config) take(file string, number int, line string) {
	name, value, assigns := strings.Cut(line, "=")
	meant := strings.ToUpper(variableName.FindString(name))
	if meant == "" || strings.Contains(name, "#") {
		return
	}
	if !assigns || name != meant {
		c.Warnings = append(c.Warnings, fmt.Sprintf("NCCL ignores line %d of %s, and so does ginbench: the line must start with %s=", number, file, meant))
	} else if _, known := c.fromFiles[name]; !known {
		c.fromFiles[name] = Setting{name, value, file}
		if strings.ContainsAny(value, " \t#\"'") && !leadingNumber.MatchString(value) {
			c.Warnings = append(c.Warnings, fmt.Sprintf("line %d of %s sets %s to %q, since NCCL takes spaces, quotes and comments as part of a value", number, file, name, value))
		}
	}
}

// Lookup gives a variable's value, which may be empty, and reports whether it is set.
func (c Config) Lookup(name string) (Setting, bool) {
	if value, set := os.LookupEnv(name); set {
		return Setting{Name: name, Value: value}, true
	}
	setting, set := c.fromFiles[name]
	return setting, set
}

// NCCL reads a number as strtoll does, and ignores what follows it.
var leadingNumber = regexp.MustCompile(`^\s*([-+]?(?:0[xX][0-9a-fA-F]+|[0-9]+))`)

// Integer gives nil for a variable that is unset, empty or -1, which all ask NCCL for its default.
func (c Config) Integer(name string, least, most int) (*int, error) {
	setting, _ := c.Lookup(name)
	if strings.TrimSpace(setting.Value) == "" {
		return nil, nil
	}
	if digits := leadingNumber.FindStringSubmatch(setting.Value); digits != nil {
		parsed, err := strconv.ParseInt(digits[1], 0, 32)
		if n := int(parsed); err == nil && n == -1 {
			return nil, nil
		} else if err == nil && n >= least && n <= most {
			return &n, nil
		}
	}
	return nil, fmt.Errorf("%s: want a number from %d to %d", setting, least, most)
}
