package format

import (
	"fmt"
	"io"
	"strings"

	"github.com/ginbench/ginbench/internal/results/text"
	"github.com/ginbench/ginbench/results"
)

// Subject names what a row measures, for messages.
func Subject(row results.Row) string {
	subject := fmt.Sprintf("%s, %d bytes", title(row), row.Bytes)
	if row.Kind() == results.KindMoE {
		subject = title(row) + ", " + sizeOf(row)
	}
	if row.Algorithm != "" {
		subject += ", " + row.Algorithm
	}
	if row.InPlace {
		subject += ", in place"
	}
	return subject + underLoad(row)
}

func underLoad(row results.Row) string {
	if row.Load == "" {
		return ""
	}
	return " under " + text.Printable(row.Load)
}

func title(row results.Row) string {
	text := strings.Join(strings.Fields(row.Test+" "+row.Op+" "+row.Type), " ")
	if row.Metric == results.CallTime {
		text += fmt.Sprintf(", %s memory on %s", row.Options.LocalMemory, row.Transport)
	}
	if row.Root != nil {
		text += fmt.Sprintf(", root %d", *row.Root)
	}
	return text
}

func write(w io.Writer, out string) error {
	_, err := io.WriteString(w, out)
	return err
}
