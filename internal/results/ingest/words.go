package ingest

import (
	"slices"
	"strings"
)

// isBlank counts control characters too, such as the zeros that a shared file system leaves in a log.
func isBlank(c rune) bool { return c <= ' ' }

func trimIndent(text string) string {
	for text != "" && text[0] <= ' ' {
		text = text[1:]
	}
	return text
}

func appendFields(fields []string, text string) []string {
	for word, rest := firstWord(text); word != ""; word, rest = firstWord(rest) {
		fields = append(fields, word)
	}
	return fields
}

func firstWord(text string) (word, rest string) {
	text = trimIndent(text)
	end := 0
	for end < len(text) && text[end] > ' ' {
		end++
	}
	return text[:end], text[end:]
}

// wordAfter gives the word that follows a name and any colon, or "".
func wordAfter(text, name string) string {
	_, rest, _ := strings.Cut(text, name)
	word, _ := firstWord(strings.TrimLeft(rest, " \t:"))
	return word
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// nameFrom makes a name of the words of a title, without those that are left out.
func nameFrom(title string, leftOut ...string) string {
	return strings.Join(slices.DeleteFunc(strings.Fields(title), func(word string) bool { return slices.Contains(leftOut, word) }), "_")
}
