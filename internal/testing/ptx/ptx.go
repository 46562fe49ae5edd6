// Package ptx translates nvcc's PTX into a program for the stand-in for the CUDA driver, in package standin.
// Whatever it does not know is an error.
package ptx

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unsafe"
)

// These three are as in standin/testdata/machine.h.
type (
	// An operand's value is that of a register plus a constant. Register 0 holds zero.
	operand struct{ Register, Constant int64 }

	instruction struct {
		Form, Line    uint32
		Guard, SkipIf uint32 // a register, and the value of it with which the instruction is skipped
		Operands      [5]operand
	}

	kernel struct {
		Name                                     [64]byte
		Start, Registers, Threads, ArgumentBytes int64
	}
)

var specialRegisters = map[string]int64{"%tid.x": 1, "%ntid.x": 2, "%ctaid.x": 3}

// The value of a call and each of its parameters have this much room in the thread.
const parameterBytes = 16

// register is a name within a function. Most are written and then read between two labels, and those share their
// places, or a grid of 135,168 threads would take gigabytes.
type register struct {
	stretch int
	lasting bool
	place   int64
}

// mention is where an instruction names a register or a label. Operand -1 is the guard.
type mention struct {
	instruction, operand int
	register             *register
	label                string
}

type translator struct {
	code         []instruction
	kernels      []kernel
	symbols      map[string]int64 // addresses of variables, labels and functions
	parameters   map[string]int64 // those of calls
	sharedBytes  int64
	freeRegister int64 // after those of the functions that kernels call

	// Of the function being read:
	kernel         *kernel // nil unless it is one
	registers      map[string]*register
	inner          map[string]bool // names that an inner scope has declared anew
	mentions       []mention
	depth, stretch int
	declared       int64 // parameters
}

// Translate gives the numbers of kernels, instructions and shared bytes, and then the kernels and the instructions.
func Translate(text string) ([]byte, error) {
	t := translator{symbols: map[string]int64{}, parameters: map[string]int64{}, inner: map[string]bool{}, freeRegister: int64(len(specialRegisters)) + 1}
	statement := ""
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "//")
		statement += strings.TrimSpace(line)
		if statement == "" || strings.HasPrefix(statement, "call") && !strings.HasSuffix(statement, ";") {
			continue
		}
		if err := t.read(statement, i+1); err != nil {
			return nil, fmt.Errorf("line %d of the PTX, %q: %w", i+1, statement, err)
		}
		statement = ""
	}
	return slices.Concat(memoryOf([]int64{int64(len(t.kernels)), int64(len(t.code)), t.sharedBytes}), memoryOf(t.kernels), memoryOf(t.code)), nil
}

func memoryOf[T any](items []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(items))), len(items)*int(unsafe.Sizeof(items[0])))
}

var (
	ignored  = regexp.MustCompile(`^(\.version 8\.0|\.target sm_70|\.address_size 64|\.minnctapersm 1|\.pragma "nounroll";|\))$`)
	variable = regexp.MustCompile(`^\.(param|shared) (?:\.align (?:4|8|16) \.b8 (\w+)\[(\d+)\]|\.b(?:32|64) (\w+))[,;]?$`)
	function = regexp.MustCompile(`^(?:\.visible \.entry|\.func +\(\.param [^()]* (func_retval0)(?:\[16\])?\)) (\w+)\($`)
	bound    = regexp.MustCompile(`^\.maxntid (\d+), 1, 1$`)
)

func (t *translator) read(statement string, line int) error {
	switch {
	case statement == "{":
		t.depth++
		t.declared = 0
	case statement == "}":
		clear(t.inner)
		if t.depth--; t.depth == 0 {
			return t.endFunction()
		}
	case strings.HasSuffix(statement, ":"):
		t.symbols[strings.TrimSuffix(statement, ":")] = int64(len(t.code))
		t.stretch++
	case strings.HasPrefix(statement, ".reg "):
		t.inner[strings.TrimSuffix(statement[strings.LastIndexAny(statement, " \t")+1:], ";")] = t.depth > 1
	case strings.HasSuffix(statement, ";") && statement[0] != '.' && t.depth > 0:
		return t.readInstruction(statement, line)
	default:
		return t.readDirective(statement)
	}
	return nil
}

func (t *translator) readDirective(statement string) (err error) {
	if m := function.FindStringSubmatch(statement); m != nil {
		t.kernel, t.registers, t.mentions, t.declared = nil, map[string]*register{}, nil, 0
		t.symbols[m[2]], t.parameters["func_retval0"] = int64(len(t.code)), 0
		if m[1] == "" {
			t.kernel = &kernel{Start: int64(len(t.code)), Threads: 1024}
			copy(t.kernel.Name[:len(t.kernel.Name)-1], m[2])
		}
	} else if m := variable.FindStringSubmatch(statement); m != nil {
		size, _ := strconv.ParseInt(m[3], 10, 64) // none for a word
		switch name := m[2] + m[4]; {
		case m[1] == "shared" && size > 0:
			t.symbols[name] = (t.sharedBytes + 15) &^ 15
			t.sharedBytes = t.symbols[name] + size
		case m[1] == "param" && t.depth == 0 && t.kernel != nil && t.kernel.ArgumentBytes == 0:
			t.symbols[name], t.kernel.ArgumentBytes = 0, size
		case m[1] == "shared" || t.depth == 0 && t.kernel != nil || size > parameterBytes:
			return errors.New("unknown kind of variable")
		case name == "retval0":
			t.parameters[name] = 0
		default:
			t.declared++
			t.parameters[name] = t.declared * parameterBytes
		}
	} else if m := bound.FindStringSubmatch(statement); m != nil && t.kernel != nil {
		t.kernel.Threads, err = strconv.ParseInt(m[1], 10, 64)
	} else if !ignored.MatchString(statement) {
		return errors.New("unknown directive")
	}
	return err
}

func (t *translator) readInstruction(statement string, line int) error {
	words := strings.FieldsFunc(statement, func(r rune) bool { return strings.ContainsRune(" \t,;[]{}()", r) })
	in := instruction{Line: uint32(line), SkipIf: 1}
	guard, guarded := strings.CutPrefix(words[0], "@")
	if guarded {
		guard, negated := strings.CutPrefix(guard, "!")
		if words = words[1:]; !negated {
			in.SkipIf = 0
		}
		t.use(guard, -1, false)
	}
	name, operands := plain(words[0]), words[1:]
	switch {
	case name == "call" && (t.kernel == nil || len(operands) < 2):
		return errors.New("unknown kind of call")
	case name == "call":
		operands = operands[1:2] // nvcc declares the parameters in order, so they are in place
	case name == "mov.b64" && strings.HasSuffix(statement, "};"):
		name = "mov.pack.b64"
	case name == "mov.b64" && strings.Contains(statement, "},"):
		name = "mov.unpack.b64"
	}
	for i, word := range operands {
		base, _, _ := strings.Cut(word, "+")
		if _, found := t.parameters[base]; found {
			name = strings.Replace(name, ".param.", ".call.", 1)
		} else if word == "%globaltimer" || word == "%clock64" {
			name, operands = strings.Replace(name, ".", "."+word+".", 1), operands[:i]
		}
	}
	form, known := forms[name]
	if !known || len(operands) != form.operands {
		return fmt.Errorf("unknown instruction %s", words[0])
	}
	in.Form = form.number
	for i := len(operands) - 1; i >= 0; i-- { // it reads before it writes
		var err error
		if in.Operands[i], err = t.readOperand(operands[i], i, i == 0 && form.writes && !guarded); err != nil {
			return err
		}
	}
	t.code = append(t.code, in)
	return nil
}

func (t *translator) readOperand(word string, position int, written bool) (o operand, err error) {
	base, offset, found := strings.Cut(word, "+")
	if found {
		if o.Constant, err = strconv.ParseInt(offset, 10, 64); err != nil {
			return o, err
		}
	}
	var number int64
	if address, found := t.parameters[base]; found {
		number = address
	} else if address, found := t.symbols[base]; found {
		number = address
	} else if special, found := specialRegisters[base]; found {
		o.Register = special
	} else if isRegister(base) {
		t.use(base, position, written)
	} else if strings.HasPrefix(base, "$") {
		t.mentions = append(t.mentions, mention{instruction: len(t.code), operand: position, label: base})
	} else if strings.HasPrefix(base, "0f") || strings.HasPrefix(base, "0d") { // the bits of a float
		var float uint64
		float, err = strconv.ParseUint(base[2:], 16, 64)
		number = int64(float)
	} else if number, err = strconv.ParseInt(base, 0, 64); err != nil {
		err = fmt.Errorf("unknown operand %s", base)
	}
	o.Constant += number
	return o, err
}

func isRegister(name string) bool {
	return slices.Contains([]string{"%p", "%rs", "%r", "%rd", "%f", "%fd"}, strings.TrimRight(name, "0123456789"))
}

func (t *translator) use(name string, position int, written bool) {
	if t.inner[name] {
		name += " within"
	}
	r := t.registers[name]
	if r == nil {
		r = &register{stretch: t.stretch, lasting: !written}
		t.registers[name] = r
	}
	r.lasting = r.lasting || r.stretch != t.stretch
	t.mentions = append(t.mentions, mention{instruction: len(t.code), operand: position, register: r})
}

// endFunction gives the registers their places, and the branches their targets.
func (t *translator) endFunction() error {
	end := t.freeRegister
	for _, m := range t.mentions {
		if r := m.register; r != nil && r.lasting && r.place == 0 {
			r.place, end = end, end+1
		}
	}
	shared, taken := end, map[int]int64{} // by stretch
	for _, m := range t.mentions {
		in, r := &t.code[m.instruction], m.register
		if r == nil {
			target, found := t.symbols[m.label]
			if !found {
				return fmt.Errorf("unknown label %s", m.label)
			}
			in.Operands[m.operand].Constant = target
			continue
		}
		if r.place == 0 {
			r.place = shared + taken[r.stretch]
			taken[r.stretch]++
			end = max(end, r.place+1)
		}
		if m.operand < 0 {
			in.Guard = uint32(r.place)
		} else {
			in.Operands[m.operand].Register = r.place
		}
	}
	if t.kernel == nil {
		t.freeRegister = end
		return nil
	}
	t.kernel.Registers = end
	t.kernels = append(t.kernels, *t.kernel)
	return nil
}
