package csv

import (
	"wavetap/core/export/internal/run"
	"wavetap/core/export/internal/staged"
)

// WriteStatistics writes the files of --stats: one for each domain that has records, and one of the domains.
func WriteStatistics(p *run.Process, out *staged.Files) error {
	var domains []run.Totals
	for _, s := range p.Statistics() {
		if err := writeTotals(out, fileName(s.Domain, "_stats"), s.ByName); err != nil {
			return err
		}
		domains = append(domains, s.Totals)
	}
	if len(domains) == 0 {
		return nil
	}
	run.SortTotals(domains)
	return writeTotals(out, "domain_stats", domains)
}

func writeTotals(out *staged.Files, name string, rows []run.Totals) error {
	var sum int64
	for _, row := range rows {
		sum += row.Sum
	}
	return write(out, name, "Name Calls TotalDurationNs AverageNs Percentage MinNs MaxNs StdDev", func(t *table) {
		const small = 0.01 // Up to here, rocprofv3's statistics are in scientific notation.
		for _, row := range rows {
			t.text(row.Name)
			t.ints(row.Count, row.Sum)
			t.float(row.Mean(), row.Mean() > small)
			switch percent := row.Percent(sum); {
			case percent >= 1:
				t.digits(percent, 'f', 2)
			case percent > small:
				t.digits(percent, 'f', 4)
			default:
				t.digits(percent, 'e', 3)
			}
			t.ints(row.Min, row.Max)
			deviation := row.Deviation()
			t.float(deviation, deviation > small)
			t.endRow()
		}
	})
}
