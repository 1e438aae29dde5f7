package analysis

// spreads is distributions in a form that means the same outside its study.
type spreads map[text]*distribution

func (s *study) spreads(all *distributions) spreads {
	named := spreads{}
	for n := range all.byName {
		if d := &all.byName[n]; d.Count > 0 {
			named[s.text(name(n))] = d
		}
	}
	return named
}

func (s *study) distributions(named spreads) *distributions {
	all := &distributions{}
	for label, d := range named {
		*at(&all.byName, s.nameOf(label)) = *d
	}
	return all
}

// merge leaves exact values and histograms just where adding the rows one by one would.
func (named *spreads) merge(from spreads) {
	mergeEach((*map[text]*distribution)(named), from, (*distribution).merge)
	var timed int64
	for _, d := range *named {
		timed += d.Timed
	}
	if timed <= exactValues {
		return
	}
	for _, d := range *named {
		d.coarsen()
	}
}
