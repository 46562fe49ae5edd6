package report

// mostPoints is about as many as a chart can show apart.
const mostPoints = 600

// thin keeps the lowest, the highest and the first point of each of some runs, in their order.
func thin(points []xy) []xy {
	if len(points) <= mostPoints {
		return points
	}
	const runs = mostPoints / 3
	var kept []xy
	for r := range runs {
		run := points[r*len(points)/runs : (r+1)*len(points)/runs]
		low, high := 0, 0
		for i, p := range run {
			if p.y < run[low].y {
				low = i
			}
			if p.y > run[high].y {
				high = i
			}
		}
		kept = append(kept, run[0], run[min(low, high)], run[max(low, high)])
	}
	return append(kept, points[len(points)-1])
}
