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
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.leader && !slices.Contains(r.notes, note) {
		r.notes = append(r.notes, note)
		r.remark("note", note)
	}
}

func (r *recorder) remark(kind, text string) { r.remarkOn(topic(text), kind, redact(text)) }

// briefRemarks is how many of them accept prints. Each of a thousand ranks may have its own.
const briefRemarks = 4

func (r *recorder) remarkOn(about topic, kind, text string) {
	if !about.isNew() {
		return
	}
	if r.remarks++; r.brief && r.remarks > briefRemarks+1 {
		return
	} else if r.brief && r.remarks > briefRemarks {
		kind, text = "note", "further warnings are only in the page (-o) and the record (-J)"
	}
	r.clearProgress()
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
	if r.brief {
		r.showStage(now)
	} else if r.isProgressDue(now) {
		r.showProgress(now, fmt.Sprintf("%3.0f%%  %s", 100*share, r.subject))
	}
}

func (r *recorder) isProgressDue(now time.Time) bool {
	return r.terminal && !r.finished && now.After(r.nextProgress)
}

// showProgress rewrites the terminal's last line.
func (r *recorder) showProgress(now time.Time, line string) {
	_, _ = fmt.Fprintf(r.Stderr, "\r%s\033[K", line)
	r.nextProgress, r.progressShown = now.Add(200*time.Millisecond), true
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
		r.remarkOn(about, "warning", warning)
	}
}
