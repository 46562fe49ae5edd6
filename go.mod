module github.com/ginbench/ginbench

go 1.25.0

require (
	github.com/ebitengine/purego v0.11.3
	github.com/google/renameio/v2 v2.0.2
	github.com/spf13/pflag v1.0.10
	golang.org/x/sys v0.43.0
	golang.org/x/term v0.42.0
	gonum.org/v1/gonum v0.17.0
)

require github.com/NVIDIA/go-nvml v0.13.4-1

require github.com/x448/float16 v0.8.4

require github.com/BurntSushi/toml v1.6.0

require (
	github.com/agnivade/levenshtein v1.2.2 // indirect
	golang.org/x/text v0.36.0 // indirect
)
