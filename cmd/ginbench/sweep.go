package main

const mostSizes = 10000

// sweep is the sizes that the flags ask for.
type sweep struct {
	least, most, step int
	factor            float64
}

func (s sweep) sizes() ([]int, error) {
	if s.least > s.most {
		return nil, usagef("-b/--minbytes (%d) is above -e/--maxbytes (%d)", s.least, s.most)
	}
	var sizes []int
	for size := s.least; size <= s.most; {
		if sizes = append(sizes, size); len(sizes) > mostSizes {
			return nil, usagef("the sweep has more than %d sizes; raise -i/--stepbytes or -f/--stepfactor", mostSizes)
		}
		if s.step > 0 {
			size += s.step
		} else { // at least one more, or 0 and small sizes would repeat for ever
			size = max(size+1, int(min(float64(size)*s.factor, largestSize+1)))
		}
	}
	return sizes, nil
}
