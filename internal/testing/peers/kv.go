package main

import (
	_ "embed"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
)

//go:embed testdata/indexed.c
var indexedSource string

// indexed builds that program beside ginbench, with the compiler of the MPI that the launcher belongs to.
func indexed(launcher, arguments string) meter {
	compiler := strings.Replace(strings.Fields(launcher)[0], "mpirun", "mpicc", 1)
	program := filepath.Dir(*binary) + "/indexed." + compiler
	build := sync.OnceValue(func() error {
		c := exec.Command(compiler, "-O2", "-x", "c", "-o", program, "-")
		c.Stdin = strings.NewReader(indexedSource)
		if printed, err := c.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w: %s", compiler, err, printed)
		}
		return nil
	})
	return func() (float64, error) {
		if err := build(); err != nil {
			return 0, err
		}
		printed, err := output(launcher + " " + program + " " + arguments)
		if err != nil {
			return 0, err
		}
		return strconv.ParseFloat(strings.TrimSpace(string(printed)), 64)
	}
}

// kvMatches move 32 MiB of a model with 32 layers, in pages of 16 tokens.
func kvMatches(libraries [][3]string) (all []match) {
	const iterations, planes, paged, contiguous = 40, 64, 0, 1
	for _, heads := range []int{8, 1} {
		pieceKiB, pages := 4*heads, 128/heads
		name := func(transport, op string) string {
			return fmt.Sprintf("%s kv %s, pieces of %dK", transport, op, pieceKiB)
		}
		kv := func(transport, op string, row int) meter {
			return ginbenchRow("", fmt.Sprintf("kv --kv_heads %d --tokens %d -n %d -w 5 --mem_type host --transport %s --gin_op %s", heads, 16*pages, iterations, transport, op), row)
		}
		for _, transport := range []string{"shm", "tcp"} {
			for _, op := range []string{"put", "get"} {
				all = append(all, match{name(transport, op), "our contiguous " + op, kv(transport, op, paged), kv(transport, op, contiguous)})
			}
		}
		for _, l := range libraries {
			all = append(all, match{name(l[1], "put"), l[0] + " indexed", kv(l[1], "put", paged), indexed(l[2], fmt.Sprint(planes, pages, pieceKiB<<10, iterations))})
		}
	}
	return all
}
