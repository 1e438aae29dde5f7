package analysis

// spreads is distributions in a form that means the same outside its study.
type spreads map[text]*spread

type spread struct {
	Count, Timed, Total, Min, Max int64
	Values, Buckets               []int64
	Lowest                        int
}

func (d *distribution) spread() *spread {
	return &spread{d.count, d.timed, d.total, d.min, d.max, d.values, d.buckets, d.lowest}
}

func (p *spread) distribution() distribution {
	return distribution{p.Count, p.Timed, p.Total, p.Min, p.Max, p.Values, false, p.Buckets, p.Lowest}
}

func (s *study) spreads(all *distributions) spreads {
	named := spreads{}
	for n := range all.byName {
		if d := &all.byName[n]; d.count > 0 {
			named[s.text(name(n))] = d.spread()
		}
	}
	return named
}

func (s *study) distributions(named spreads) *distributions {
	all := &distributions{}
	for label, p := range named {
		*at(&all.byName, s.nameOf(label)) = p.distribution()
	}
	return all
}

// merge leaves exact values and histograms just where adding the rows one by one would.
func (named *spreads) merge(from spreads) {
	mergeEach((*map[text]*spread)(named), from, func(into, from *spread) {
		d := into.distribution()
		d.absorb(from.distribution())
		*into = *d.spread()
	})
	var timed int64
	for _, p := range *named {
		timed += p.Timed
	}
	if timed <= exactValues {
		return
	}
	for _, p := range *named {
		d := p.distribution()
		d.coarsen()
		*p = *d.spread()
	}
}

func (d *distribution) absorb(other distribution) {
	if d.timed == 0 {
		d.min, d.max = other.min, other.max
	} else if other.timed > 0 {
		d.min, d.max = min(d.min, other.min), max(d.max, other.max)
	}
	d.count, d.timed, d.total = d.count+other.count, d.timed+other.timed, d.total+other.total
	for i, count := range other.buckets {
		if b := other.lowest + i; count > 0 {
			d.tally(middleOf(b))
			d.buckets[b-d.lowest] += count - 1
		}
	}
	if d.values = append(d.values, other.values...); d.buckets != nil {
		for _, v := range d.values {
			d.tally(v)
		}
		d.values = nil
	}
}
