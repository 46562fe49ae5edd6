package schema

import (
	"slices"
	"strings"
	"unique"

	"github.com/ginbench/ginbench/results"
)

// Variant is the part of a row's key that its settings make. It has a term, such as "depth 64", for each field whose
// value is not the usual one, so a tool that lacks a setting gives the same key. Variants can be compared with ==.
type Variant struct {
	terms unique.Handle[terms] // or the zero handle, if there are none
}

// terms are in keyOrder.
type terms [maxTerms]string

// maxTerms leaves room for new settings. An array, unlike a slice, can be interned and compared.
const maxTerms = 48

func (t terms) variant() Variant {
	if t == (terms{}) {
		return Variant{}
	}
	return Variant{unique.Make(t)}
}

func (v Variant) all() terms {
	if v == (Variant{}) {
		return terms{}
	}
	return v.terms.Value()
}

func termOf(name Name) int { return slices.Index(keyOrder, placeOf(name)) }

// VariantOf gives the variant of a row.
func VariantOf(row *results.Row) Variant {
	var t terms
	for i, place := range keyOrder {
		if key := fields[place].key; key != nil {
			t[i] = key(row)
		}
	}
	return t.variant()
}

// Term is empty if the field has its usual value.
func (v Variant) Term(name Name) string { return v.all()[termOf(name)] }

// With replaces a field's term, or with an empty one leaves the field out.
func (v Variant) With(name Name, term string) Variant {
	t := v.all()
	t[termOf(name)] = term
	return t.variant()
}

// Common keeps the terms that the other has too.
func (v Variant) Common(other Variant) Variant { return v.keep(other, true) }

// Without keeps the terms that the other lacks.
func (v Variant) Without(other Variant) Variant { return v.keep(other, false) }

func (v Variant) keep(other Variant, shared bool) Variant {
	t := v.all()
	for i, term := range other.all() {
		if (t[i] == term) != shared {
			t[i] = ""
		}
	}
	return t.variant()
}

// String is the phrase by which limits files and exported series name the variant, so it must not change.
func (v Variant) String() string {
	t := v.all()
	return strings.Join(slices.DeleteFunc(t[:], func(term string) bool { return term == "" }), ", ")
}

// MarshalText gives the phrase.
func (v Variant) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// Compare orders variants by their phrases.
func (v Variant) Compare(other Variant) int {
	if v == other {
		return 0
	}
	return strings.Compare(v.String(), other.String())
}
