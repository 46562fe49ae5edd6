module github.com/ginbench/ginbench

go 1.25.0

require (
	github.com/ebitengine/purego v0.10.2 // indirect
	github.com/google/renameio/v2 v2.0.2 // indirect
	github.com/spf13/pflag v1.0.10 // indirect
	golang.org/x/sys v0.43.0 // indirect
	golang.org/x/term v0.42.0 // indirect
	gonum.org/v1/gonum v0.17.0 // indirect
)
