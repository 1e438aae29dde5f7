package jsonfile

import (
	"strings"

	"wavetap/core/load/internal/build"
	"wavetap/core/load/internal/jsonscan"
)

// Settings reads the pauses and collection periods from the JSON that a rocpd database holds for a process.
func Settings(p *build.Process, document string) (err error) {
	defer jsonscan.Recover(&err)
	r := reader{Scanner: jsonscan.New(strings.NewReader(document), writer), p: p}
	r.settings()
	return nil
}

// settings reads the configuration: rocprofv3's collection periods, or in rocpd the pauses that wavetap adds.
func (r *reader) settings() {
	periods := func() {
		if r.Peek() == '{' { // cereal wraps a std::queue in an object.
			r.Member("container", r.ArrayOf(r.period))
		} else {
			r.Each(r.period)
		}
	}
	r.Object([]field{{"collection_periods", periods}, {"pauses", r.ArrayOf(r.pause)}})
}

func (r *reader) period() {
	var period build.Period
	r.Object([]field{{"delay", &period.Delay}, {"repeat", &period.Repeat}})
	r.p.AddPeriod(period)
}

func (r *reader) pause() {
	h, periodic := newCommonFields(), false
	for key := range r.Members() {
		if string(key) == "cause" {
			periodic = r.String() == "PERIOD"
		} else {
			r.common(&h, key)
		}
	}
	r.p.AddPause(build.Pause{TID: h.TID, Start: h.Start, End: h.End, Periodic: periodic})
}
