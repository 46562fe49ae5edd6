// Package symbols binds a table of a shared library's functions, so that each is named once.
package symbols

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/ebitengine/purego"

	"github.com/ginbench/ginbench/internal/sys/dynlib"
)

// Bind points each field of a struct that has the tag `c:"NAME"` at the C function NAME, whose signature it must have.
func Bind[Table any](library dynlib.Library, table *Table) (missing error) {
	fields := reflect.ValueOf(table).Elem()
	for i := range fields.NumField() {
		field, value := fields.Type().Field(i), fields.Field(i)
		name, tagged := field.Tag.Lookup("c")
		if !tagged {
			continue
		}
		address, err := purego.Dlsym(library.Handle, name)
		if err != nil {
			missing = errors.Join(missing, fmt.Errorf("%s lacks %s", library.Name, name))
			continue
		}
		purego.RegisterFunc(reflect.NewAt(field.Type, value.Addr().UnsafePointer()).Interface(), address) // NewAt reaches unexported fields
	}
	return missing
}
