package pmix

import "unsafe"

// These mirror pmix_common.h on 64-bit Linux, where they are the same from PMIx 2 to 6.
const (
	rankWildcard = 1<<32 - 2
	scopeGlobal  = 3

	typeBool   = 1
	typeString = 3
	typeInt    = 6
	typeUint32 = 14
)

type proc struct {
	_    [256]byte // namespace
	rank uint32
}

type value struct {
	kind uint16
	data [3]uint64
}

type info struct {
	key   [512]byte
	_     uint32 // flags
	value value
}

// These fail to compile if a size is not the C structure's.
var (
	_ [260]byte = [unsafe.Sizeof(proc{})]byte{}
	_ [32]byte  = [unsafe.Sizeof(value{})]byte{}
	_ [552]byte = [unsafe.Sizeof(info{})]byte{}
)

func newInfo(key string, kind uint16, data uint64) *info {
	i := &info{value: value{kind: kind, data: [3]uint64{data}}}
	copy(i.key[:], key)
	return i
}

// stringValue is a value whose data is a pointer.
type stringValue struct {
	kind uint16
	text *byte
	_    [2]uint64
}

func (v *value) text() *byte { return (*stringValue)(unsafe.Pointer(v)).text }

type library struct {
	init        func(self *proc, infos *info, count uintptr) int32                      `c:"PMIx_Init"`
	finalize    func(infos *info, count uintptr) int32                                  `c:"PMIx_Finalize"`
	abort       func(status int32, message string, procs *proc, count uintptr) int32    `c:"PMIx_Abort"`
	put         func(scope uint8, key string, v *stringValue) int32                     `c:"PMIx_Put"`
	commit      func() int32                                                            `c:"PMIx_Commit"`
	fence       func(procs *proc, procCount uintptr, infos *info, count uintptr) int32  `c:"PMIx_Fence"`
	get         func(of *proc, key string, infos *info, count uintptr, v **value) int32 `c:"PMIx_Get"`
	errorString func(status int32) string                                               `c:"PMIx_Error_string"`
}
