package reduce

func vectorTables() (combinerTable, dividerTable) { return combinerTable{}, dividerTable{} }
