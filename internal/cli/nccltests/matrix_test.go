package nccltests

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAMatrixAsPeopleSaveIt(t *testing.T) {
	for _, text := range []string{
		"0 1030\n2048 16\n",
		"  0\t1030  \r2.048e3\t16.5",
		"\ufeff0, 1030\r\n\r\n2048, 16\r\n",
		"sep=;\n\"0\";\"1030\";\n;;\n\"2048\";\"16\";\n",
		",0,1\n0,0,1030\n1,2048,16\n",
		"Traffic\nfrom,rank0,rank1\nrank0,0,1030\nrank1,2048,16\n",
		"\t0\t1\n0\t0\t1030\n1\t2048\t16\n",
		"0,1\n0,1030\n2048,16\n",
		"0,0,1030\n1,2048,16\n",
		"# from, to\n0 1030 # rank 0\n2048 16\n",
		"\xff\xfe" + strings.Join(strings.Split("0\t1030\r\n2048\t16", ""), "\x00") + "\x00",
	} {
		if matrix, _, err := readMatrix(saved(t, text), 1); fmt.Sprint(matrix) != "[[0 1024] [2048 16]]" {
			t.Errorf("%q gave %v, %v", text, matrix, err)
		}
	}
	if matrix, _, err := readMatrix(saved(t, "1.250"), 1000); fmt.Sprint(matrix) != "[[1248]]" {
		t.Errorf("a scaled weight gave %v, %v", matrix, err)
	}
}

func TestABadMatrixIsRefusedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"1 2\n\n3\n":                  "line 3 has 1 numbers, but line 1 has 2",
		"1 2\r\n3 -4\r\n":             "line 2: -4 is negative",
		"1 2\n3 4\n5 6\n":             "ends at line 3 with 3 rows of 2 numbers",
		"1 2\nNaN 4\n":                `line 2: "NaN" is not a number`,
		"1,2\n3,#N/A\n":               `line 2: "#N/A" is not a number`,
		"1,,3\n":                      `line 1: "" is not a number`,
		"1,024 2,048\n":               `line 1: "024 2" is not a number`,
		"0;1,5\n":                     `line 1: "1,5" is not a number`,
		"\"1,024\",\"2,048\"\n":       `line 1: "\"1" is not a number`,
		"0;1.024\n":                   "line 1: 1.024 could be thousands",
		",0,1\n1,0,16\n0,32,0\n":      "must start with its rank, 0",
		"1\n2\n3\n4\n":                "line 3 is row 3",
		strings.Repeat("1 ", 1<<19+1): "line 1 is longer than the limit",
		"1e999\n":                     "line 1: 1e999 is too large",
		"\n# nothing\n":               "no numbers",
	} {
		if _, _, err := readMatrix(saved(t, text), 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gave %v, want %q", text, err, want)
		}
	}
}

func saved(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "numbers.csv")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
