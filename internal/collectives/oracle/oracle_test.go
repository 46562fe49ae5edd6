package oracle

import (
	"bytes"
	"math"
	"math/big"
	"strconv"
	"testing"

	"github.com/ginbench/ginbench/internal/collectives/plan"
)

func TestEveryCollectiveIsDefined(t *testing.T) {
	for _, kind := range plan.Kinds {
		if d := definitions[string(kind)]; d.input == nil || d.output == nil || d.reduces != kind.Reduces() {
			t.Errorf("the definition of %s is missing, or disagrees with package plan on whether it reduces", kind)
		}
	}
	if len(definitions) != len(plan.Kinds) {
		t.Errorf("%d definitions for %d collectives", len(definitions), len(plan.Kinds))
	}
}

func TestKnownEncodings(t *testing.T) {
	for _, c := range []struct {
		name            string
		number, divisor int64
		bits            uint64
		text            string
	}{
		{"half", 1, 1, 0x3c00, "1"}, {"half", -2048, 1, 0xe800, "-2048"}, {"half", 1, 3, 0x3555, "0.333251953125"},
		{"bfloat16", 255, 1, 0x437f, "255"}, {"bfloat16", 511, 2, 0x4380, "256"}, {"float", -3, 2, uint64(math.Float32bits(-1.5)), "-1.5"},
		{"double", 1 << 53, 1, math.Float64bits(1 << 53), "9.007199254740992e+15"}, {"int32", 7, 2, 3, "3"},
	} {
		f := formats[c.name]
		if bits := f.quotient(c.number, c.divisor); bits != c.bits || f.text(bits) != c.text {
			t.Errorf("%d/%d as %s is %#x, read as %s", c.number, c.divisor, c.name, bits, f.text(bits))
		}
	}
	if got := formats["half"].text(0xfc00) + formats["float"].text(0x7fc00000) + formats["int8"].text(0xff); got != "-InfNaN-1" {
		t.Error(got)
	}
}

// No order of taking the terms can leave the whole numbers that the type has.
func TestEveryPartialResultIsExact(t *testing.T) {
	for name, f := range formats {
		for _, op := range []string{"sum", "prod", "avg"} {
			for _, ranks := range []int{1, 2, 3, 17, 31, 32, 64, 1000, 4096} {
				p, terms, results := Problem{Op: op, Ranks: ranks}, make([]int64, ranks), map[int64]bool{}
				for element := range 40 {
					p.draw(f, element, terms)
					bound := big.NewInt(map[bool]int64{true: 1}[op == "prod"])
					for _, term := range terms {
						if size := big.NewInt(max(term, -term)); op == "prod" {
							bound.Mul(bound, size)
						} else {
							bound.Add(bound, size)
						}
					}
					result := p.reduce(f, terms)
					inexact := op == "avg" && 4*int64(ranks) <= f.limit() && result%int64(ranks) != 0
					results[result] = true
					if bound.Cmp(big.NewInt(f.limit())) > 0 || inexact {
						t.Fatalf("%s %s of %d ranks: %v", name, op, ranks, terms)
					}
				}
				if len(results) < 2 {
					t.Errorf("%s %s of %d ranks always gives the same", name, op, ranks)
				}
			}
		}
	}
}

func TestAWrongElementIsDescribed(t *testing.T) {
	contents := Problem{Kind: "all_reduce", Type: "int32", Op: "sum", Ranks: 2, BlockBytes: 40000}.Output(0)
	whole, part := make([]byte, 40000), make([]byte, 400)
	contents.Write(whole, 0)
	contents.Write(part, 20000)
	if !bytes.Equal(part, whole[20000:20400]) {
		t.Fatal("a part differs from the whole")
	}
	wanted := int32(formats["int32"].read(part[8:]))
	clear(part[8:16])
	var findings Findings
	contents.Compare(part, whole[20000:20400], 20000, &findings)
	want := "wrong data in the output at offset 20008 (element 5002): expected " + strconv.Itoa(int(wanted)) + ", actual 0 (wrong elements: 2)"
	if err := findings.Err("output"); err == nil || err.Error() != want {
		t.Error(err)
	}
}
