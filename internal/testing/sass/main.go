// Command sass reads one ping-pong kernel, as cuobjdump -sass prints it, and says what its timed loop
// holds: the instructions from a poll to the store that replies, the loads of a poll, and the calls.
//
// A wait is known by the timer that it reads for its deadline, and the timed loop by having such a wait
// and a store. Distances are shortest paths, whatever the predicates.
package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"regexp"
	"slices"
)

var (
	line    = regexp.MustCompile(`(?m)^\s+/\*([0-9a-f]{4,})\*/\s+(.*?)\s*;`)
	branch  = regexp.MustCompile(`\bBRA\b.*0x([0-9a-f]+)$`)
	noNext  = regexp.MustCompile(`^(BRA 0x|EXIT|RET|BPT)`)
	load    = regexp.MustCompile(`\bLD[GLS]?\b`)
	store   = regexp.MustCompile(`\bSTG?\.E\.64\.STRONG\.SYS`)
	timer   = regexp.MustCompile(`GLOBALTIMER`)
	call    = regexp.MustCompile(`\bCALL\b`)
	unknown = regexp.MustCompile(`\b(BRX|JMP|JMX)\b`)
)

type instruction struct {
	text string
	next []*instruction
}

func parse(listing string) (all []*instruction) {
	at := map[string]*instruction{}
	for _, found := range line.FindAllStringSubmatch(listing, -1) {
		all = append(all, &instruction{text: found[2]})
		at[fmt.Sprintf("%08s", found[1])] = all[len(all)-1]
	}
	for i, own := range all {
		if unknown.MatchString(own.text) {
			log.Fatalf("cannot follow %s", own.text)
		}
		if target := branch.FindStringSubmatch(own.text); target != nil {
			own.next = append(own.next, at[fmt.Sprintf("%08s", target[1])])
		}
		if !noNext.MatchString(own.text) && i+1 < len(all) {
			own.next = append(own.next, all[i+1])
		}
	}
	return all
}

// path is the shortest that leads from one instruction to another, without the first. It is nil if there is none.
func path(from, to *instruction) (steps []*instruction) {
	before := map[*instruction]*instruction{}
	for queue := []*instruction{from}; len(queue) > 0 && before[to] == nil; queue = queue[1:] {
		for _, next := range queue[0].next {
			if before[next] == nil {
				before[next], queue = queue[0], append(queue, next)
			}
		}
	}
	for at := to; before[to] != nil && (at != from || steps == nil); at = before[at] {
		steps = append(steps, at)
	}
	return steps
}

func matching(pattern *regexp.Regexp, all []*instruction) []*instruction {
	return slices.DeleteFunc(slices.Clone(all), func(i *instruction) bool { return !pattern.MatchString(i.text) })
}

// inLoopWith keeps the instructions that share a loop with one.
func inLoopWith(one *instruction, all []*instruction) []*instruction {
	return slices.DeleteFunc(all, func(other *instruction) bool { return path(one, other) == nil || path(other, one) == nil })
}

func main() {
	listing, err := io.ReadAll(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	all := parse(string(listing))
	var toReply, loads, calls, waits int
	for _, deadline := range matching(timer, all) {
		waitLoads := matching(load, path(deadline, deadline))
		if len(waitLoads) < 2 {
			continue // a reading of the clocks, for calibration
		}
		// The other load is that of the abort word, which comes only now and then.
		poll := slices.MinFunc(waitLoads, func(a, b *instruction) int { return len(path(a, a)) - len(path(b, b)) })
		waits, loads = waits+1, max(loads, len(waitLoads)-1)
		calls = max(calls, len(inLoopWith(poll, matching(call, all))))
		for _, reply := range inLoopWith(poll, matching(store, all)) {
			if distance := len(path(poll, reply)); toReply == 0 || distance < toReply {
				toReply = distance
			}
		}
	}
	if waits == 0 {
		log.Fatal("found no wait")
	}
	fmt.Println(toReply, loads, calls)
}
