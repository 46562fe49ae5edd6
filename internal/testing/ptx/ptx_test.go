package ptx_test

import (
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/ptx"
)

func TestWhatIsNotKnownIsNamed(t *testing.T) {
	module := func(statement string) string {
		return ".version 8.0\n.visible .entry k(\n.param .align 8 .b8 k_param_0[8]\n)\n{\n" + statement + "\nret;\n}\n"
	}
	if _, err := ptx.Translate(module("add.s32 %r1, %tid.x, -1;")); err != nil {
		t.Fatal(err)
	}
	for statement, want := range map[string]string{
		"shfl.sync.idx.b32 %r1, %r2, 0, 31, -1;": "unknown instruction shfl.sync.idx.b32",
		"add.sat.s32 %r1, %r2, %r3;":             "unknown instruction add.sat.s32",
		"add.rz.f32 %f1, %f2, %f3;":              "unknown instruction add.rz.f32",
		"mov.b32 {%rs1, %rs2}, %r1;":             "unknown instruction mov.b32",
		"bar.red.and.pred %p1, 0, 64, %p2;":      "unknown instruction bar.red.and.pred",
		"mov.u32 %r1, 1; mov.u32 %r2, 2;":        "unknown instruction mov.u32",
		"mov.u32 %r1, %laneid;":                  "unknown operand %laneid",
		"bra $nowhere;":                          "unknown label $nowhere",
		".local .align 8 .b8 depot[8];":          "unknown directive",
	} {
		if _, err := ptx.Translate(module(statement)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", statement, err, want)
		}
	}
}
