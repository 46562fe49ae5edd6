package run

import (
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/term"
)

// IsTerminal reports whether a person is watching.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Note says something that is no warning, and so is not recorded.
func (r *recorder) Note(note string) {
	if r.leader && !slices.Contains(r.notes, note) {
		r.notes = append(r.notes, note)
		r.remark("note", note)
	}
}

func (r *recorder) remark(kind, text string) { r.remarkOn(topic(text), kind, redact(text)) }

func (r *recorder) remarkOn(about topic, kind, text string) {
	if !about.isNew() {
		return
	}
	text = "ginbench: " + kind + ": " + text
	if r.Format.Remark != nil {
		text = r.Format.Remark(text)
	}
	_, _ = fmt.Fprintln(r.Stderr, text)
}

// Progress is called between rounds.
func (r *recorder) Progress(share float64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	if now.After(r.renewal) {
		r.save()
	}
	if r.terminal && !r.finished && now.After(r.nextProgress) {
		_, _ = fmt.Fprintf(r.Stderr, "\r%3.0f%%  %s\033[K", 100*share, r.subject)
		r.nextProgress, r.progressShown = now.Add(200*time.Millisecond), true
	}
}

func (r *recorder) clearProgress() {
	if r.progressShown {
		_, _ = fmt.Fprint(r.Stderr, "\r\033[K")
		r.progressShown, r.nextProgress = false, time.Time{}
	}
}

func (r *recorder) Warn(warning string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.warn(warning)
}

func (r *recorder) warn(warning string) { r.warnOf(topic(warning), warning) }

func (r *recorder) warnOf(about topic, warning string) {
	if !r.leader {
		return
	}
	warning = redact(warning)
	if !slices.Contains(r.record.Warnings, warning) {
		r.record.Warnings = append(r.record.Warnings, warning)
		r.clearProgress()
		r.remarkOn(about, "warning", warning)
	}
}
