package cuda

import (
	"os"
	"testing"

	"github.com/ginbench/ginbench/internal/sys/dynlib"
	"github.com/ginbench/ginbench/internal/sys/symbols"
	"github.com/ginbench/ginbench/internal/testing/needs"
)

// NVIDIA's library loads without a GPU, though it then starts none.
func TestTheRealDriverHasEverySymbol(t *testing.T) {
	needs.Time(t)
	file := os.Getenv("GINBENCH_TEST_LIBCUDA")
	_, absent := os.Stat(file)
	needs.Component(t, "libcuda", absent)
	library, err := dynlib.Open(file) // after which the loader takes it for libcuda.so.1
	if err != nil {
		t.Fatal(err)
	}
	var version int32
	if err := symbols.Bind(library, &api); err != nil {
		t.Fatal(err)
	} else if err := check("cuDriverGetVersion", api.version(&version)); err != nil || version < 12000 {
		t.Errorf("version %d, error %v", version, err)
	}
	if err := bindGraphs(); err != nil {
		t.Error(err)
	}
}
