package verbs_test

import (
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ginbench/ginbench/internal/testing/needs"
)

func compile(source, object string) error {
	command := exec.Command("cc", "-I.", "-g", "-fno-eliminate-unused-debug-types", "-c", "-x", "c", "-", "-o", object)
	command.Stdin = strings.NewReader(source)
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

const realHeader = "#include <infiniband/verbs.h>\n"

func needsHeader(t *testing.T) {
	needs.Component(t, "verbs-headers", compile(realHeader, filepath.Join(t.TempDir(), "real.o")))
}

// layout is what the compiler makes of a header.
type layout struct {
	facts map[string]string // the value of each constant, and the place of each member
	sizes map[string]int64  // of each structure that a caller may allocate
}

func (l layout) addMembers(name string, offset int64, of *dwarf.StructType) {
	for _, member := range of.Field {
		path := strings.TrimSuffix(name+"."+member.Name, ".")
		if strings.HasSuffix(path, "_") {
			continue
		}
		l.facts[path] = fmt.Sprintf("%d bytes at %d", member.Type.Size(), offset+member.ByteOffset)
		if inner, nested := member.Type.(*dwarf.StructType); nested {
			l.addMembers(path, offset+member.ByteOffset, inner)
		}
	}
}

func layoutOf(t *testing.T, source string) layout {
	object, l := filepath.Join(t.TempDir(), "header.o"), layout{map[string]string{}, map[string]int64{}}
	if err := compile(source+"int something;", object); err != nil {
		t.Fatal(err)
	}
	file, err := elf.Open(object)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	data, err := file.DWARF()
	if err != nil {
		t.Fatal(err)
	}
	entries := data.Reader()
	for entry, err := entries.Next(); entry != nil && err == nil; entry, err = entries.Next() {
		switch declared, _ := data.Type(entry.Offset); declared := declared.(type) { // most entries are no types
		case *dwarf.EnumType:
			for _, constant := range declared.Val {
				l.facts[constant.Name] = fmt.Sprint(constant.Val)
			}
		case *dwarf.StructType:
			if strings.HasPrefix(declared.StructName, "ibv_") && len(declared.Field) > 0 {
				l.addMembers(declared.StructName, 0, declared)
				if declared.Field[len(declared.Field)-1].Name != "rest_" {
					l.sizes[declared.StructName] = declared.ByteSize
				}
			}
		}
	}
	return l
}

func TestOurDeclarationsAgreeWithTheRealHeader(t *testing.T) {
	needsHeader(t)
	// The kernel's header has this flag under another name, which the library's only defines.
	const flags = "enum { real_flag = IBV_QPF_GRH_REQUIRED };\n"
	ours, theirs := layoutOf(t, "#include \"abi.h\"\n"), layoutOf(t, realHeader+flags)
	theirs.facts["IBV_QPF_GRH_REQUIRED"] = theirs.facts["real_flag"]
	if len(ours.facts) < 150 {
		t.Errorf("found only %d declarations", len(ours.facts))
	}
	for _, name := range slices.Sorted(maps.Keys(ours.facts)) {
		if ours.facts[name] != theirs.facts[name] {
			t.Errorf("%s: ours is %q, and the real one %q", name, ours.facts[name], theirs.facts[name])
		}
	}
	for name, size := range ours.sizes {
		// The library fills in only as much of a port's attributes as its first version had.
		if size != theirs.sizes[name] && (name != "ibv_port_attr" || size < theirs.sizes[name]) {
			t.Errorf("%s: ours has %d bytes, and the real one %d", name, size, theirs.sizes[name])
		}
	}
}

func TestOurPrototypesAgreeWithTheRealHeader(t *testing.T) {
	needsHeader(t)
	// The real header declares ibv_query_port on a structure of which it shows no members.
	const source = "#define _compat_ibv_port_attr ibv_port_attr\n" + realHeader + `#include "symbols.h"
		#define AGREES(result, name, parameters, arguments) _Static_assert(__builtin_types_compatible_p(__typeof__(name), result parameters), #name);
		REQUIRED_SYMBOLS(AGREES) OPTIONAL_SYMBOLS(AGREES)`
	if err := compile(source, filepath.Join(t.TempDir(), "prototypes.o")); err != nil {
		t.Error(err)
	}
}
