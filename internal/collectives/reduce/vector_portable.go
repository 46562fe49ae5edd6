//go:build !(amd64 || arm64) || purego

package reduce

func vectorTables() (combinerTable, dividerTable) { return combinerTable{}, dividerTable{} }
