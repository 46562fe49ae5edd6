// Translate is ptx.Translate from standard input to standard output. The stand-in for the driver runs it on each module.
package main

import (
	"io"
	"log"
	"os"

	"github.com/ginbench/ginbench/internal/testing/ptx"
)

func main() {
	log.SetFlags(0)
	data, err := io.ReadAll(os.Stdin)
	if err == nil {
		data, err = ptx.Translate(string(data))
	}
	if err == nil {
		_, err = os.Stdout.Write(data)
	}
	if err != nil {
		log.Fatal(err)
	}
}
