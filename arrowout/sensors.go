package arrowout

// Sensor is one reading of a GPU's sensors. They measure the whole GPU, whichever processes use it. What the GPU does not
// report is null.
type Sensor struct {
	Process int64 `col:"process" ref:"processes"` // The oldest recorded process that could use the GPU.
	GPU     int32 `col:"gpu_index"`               // The GPU, as in agents.
	Time    int64 `col:"time"`                    // When the sensors were read.
	Period  int64 `col:"period"`                  // The nanoseconds since the reading before, which this one stands for.

	Power             Maybe[float64] `col:"power"`              // Watts.
	Energy            Maybe[float64] `col:"energy"`             // The joules used in the period, by the GPU's meter or else from its power.
	Clock             Maybe[float64] `col:"clock"`              // The compute units' clock in MHz; with several dies, their mean.
	MemoryClock       Maybe[float64] `col:"memory_clock"`       // MHz.
	Temperature       Maybe[float64] `col:"temperature"`        // Degrees Celsius at the hottest spot.
	EdgeTemperature   Maybe[float64] `col:"edge_temperature"`   // Likewise at the die's edge.
	MemoryTemperature Maybe[float64] `col:"memory_temperature"` // Likewise in the memory.
	Busy              Maybe[float64] `col:"busy"`               // The activity of the compute units, from 0 to 1.
	MemoryBusy        Maybe[float64] `col:"memory_busy"`        // That of the memory's controllers.
	MemoryUsed        Maybe[int64]   `col:"memory_used"`        // The bytes of the GPU's memory that are in use.

	// The share of the period in which the firmware held the clock down. Before MI300 it is 0 or 1, as at the reading.
	Throttled Maybe[float64] `col:"throttled"`
	Cause     Maybe[string]  `col:"throttled_by" dict:"8"` // POWER, TEMPERATURE, CURRENT or OTHER.
}
