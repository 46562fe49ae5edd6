package e2e_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

const sourceRoot = "../../.."

var (
	codeBlock    = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	codeSpan     = regexp.MustCompile("`[^`\n]*`")
	markdownLink = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)`)
	headingLine  = regexp.MustCompile(`(?m)^#+ +(.*)$`)
	notInAnchor  = regexp.MustCompile(`[^\pL\pN _-]`)
	quotedInRow  = regexp.MustCompile("(?m)^\\| `([^`]+)` \\|")
)

func textOf(path string) string { return string(must(os.ReadFile(path))) }

// sourceFiles lists the files with an extension, apart from those that are built or are test data.
func sourceFiles(t *testing.T, extension string) (paths []string) {
	err := filepath.WalkDir(sourceRoot, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && slices.Contains([]string{".git", "bin", "testdata"}, entry.Name()) {
			return fs.SkipDir
		}
		if filepath.Ext(path) == extension {
			paths = append(paths, path)
		}
		return nil
	})
	if err != nil || paths == nil {
		t.Fatalf("found %d %s files: %v", len(paths), extension, err)
	}
	return paths
}

// anchorsOf names a page's headings as GitHub does.
func anchorsOf(page string) (anchors []string) {
	seen := map[string]int{}
	for _, heading := range headingLine.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		title := strings.ToLower(markdownLink.ReplaceAllString(heading[1], ""))
		anchor := strings.ReplaceAll(notInAnchor.ReplaceAllString(title, ""), " ", "-")
		if earlier := seen[anchor]; earlier > 0 {
			anchors = append(anchors, fmt.Sprint(anchor, "-", earlier))
		} else {
			anchors = append(anchors, anchor)
		}
		seen[anchor]++
	}
	return anchors
}

// brokenLinks lists a page's relative links that lead to no file, or to no heading.
func brokenLinks(path string) (broken []string) {
	prose := codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(textOf(path), ""), "")
	for _, link := range markdownLink.FindAllStringSubmatch(prose, -1) {
		file, anchor, _ := strings.Cut(link[1], "#")
		if strings.Contains(file, ":") {
			continue
		}
		target := path
		if file != "" {
			target = filepath.Join(filepath.Dir(path), file)
		}
		if _, err := os.Stat(target); err != nil {
			broken = append(broken, link[1])
		} else if anchor != "" && !slices.Contains(anchorsOf(textOf(target)), anchor) {
			broken = append(broken, link[1])
		}
	}
	return broken
}

func TestManualLinks(t *testing.T) {
	for _, path := range sourceFiles(t, ".md") {
		for _, link := range brokenLinks(path) {
			t.Errorf("%s: the link to %s is broken", strings.TrimPrefix(path, sourceRoot+"/"), link)
		}
	}
}

func TestManualLinksAreFoundBroken(t *testing.T) {
	folder := t.TempDir()
	write(t, folder+"/b.md", "# NCCL's `own`, too\n## Twice\n## Twice\n```sh\n# comment\n```\n")
	page := write(t, folder+"/a.md", "# Top\n[a](#top) [`b`](b.md#nccls-own-too) [c](b.md#twice-1) [d](https://example.com) `[e](code)`\n"+
		"![f](gone.png) [g](#bottom) [h](b.md#comment)\n")
	if got, want := brokenLinks(page), []string{"gone.png", "#bottom", "b.md#comment"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// A user searches the troubleshooting page for the words of a message, so the page must follow any rewording.
func TestManualQuotesRealMessages(t *testing.T) {
	var literals []string
	literal := regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"`)
	for _, path := range sourceFiles(t, ".go") {
		if !strings.HasSuffix(path, "_test.go") {
			literals = append(literals, literal.FindAllString(textOf(path), -1)...)
		}
	}
	messages := strings.Join(literals, "\n")
	quotes := quotedInRow.FindAllStringSubmatch(textOf(sourceRoot+"/docs/troubleshooting.md"), -1)
	if quotes == nil {
		t.Fatal("docs/troubleshooting.md has no table of messages")
	}
	for _, quote := range quotes {
		if !strings.Contains(messages, quote[1]) {
			t.Errorf("docs/troubleshooting.md quotes %q, which is in no message", quote[1])
		}
	}
}

// readersShell comes before a page's commands. It is given the source folder, and runs in an empty one, which is also
// the home. Any failure ends it, but a verdict on this machine's speed is no failure.
const readersShell = `
source=$1 home=$HOME
export HOME=$PWD PATH=$PWD/bin:$PATH:$GINBENCH_TEST_TORCH/bin
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
export SLURM_OVERCOMMIT=1
ln -s "$source/examples" .
make() {
	[ "${1-}" != test ] || set -- --dry-run "$@" # the tests are already running
	HOME=$home MAKEFLAGS= command make -C "$source" BIN="$PWD/bin" "$@"
}
kubectl() { [ "$*" = "apply -f examples/kubernetes/indexed-job.yaml" ]; } # which TestTheIndexedJobGivesAVerdict does
judge() {
	[[ $1 == [34] && $2 =~ ginbench\ (accept|compare|doctor|history|pairs) ]] && return
	echo "exit status $1 from: $2" >&2
	exit 1
}
trap 'judge $? "$BASH_COMMAND"' ERR
set -o pipefail
`

// commandsOf joins a page's sh blocks. It splits each "a && b", since the shell does not trap a failure of a.
func commandsOf(page string) (commands string) {
	for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		if block[1] == "sh" {
			commands += strings.ReplaceAll(block[2], " && ", "\n")
		}
	}
	return commands
}

func follow(t *testing.T, inside, commands string) *process {
	return start(t, inside+"env -C "+t.TempDir()+" bash -c", readersShell+commands+"true", "bash", must(filepath.Abs(sourceRoot)))
}

// The commands run on the host n1 of a cluster that also has n2, Slurm, ssh and torchrun.
func TestManualCommands(t *testing.T) {
	defer func(usual time.Duration) { timeout = usual }(timeout)
	timeout = 10 * time.Minute
	torchrun(t)
	_, inside := withSSH(t)
	for _, page := range []string{"README.md", "docs/tutorial.md"} {
		t.Run(filepath.Base(page), func(t *testing.T) {
			follow(t, inside, commandsOf(textOf(sourceRoot+"/"+page))).exits(0).prints("^# rank 1 ")
		})
	}
}

func TestManualCommandsAreFoundBroken(t *testing.T) {
	commands := commandsOf("```text\nexit 0\n```\n```sh\n" + ginbench + " --no_such_flag && true\n```\n")
	follow(t, "", commands).exits(1).says("^exit status 2 from: .*--no_such_flag")
}
