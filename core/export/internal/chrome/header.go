package chrome

import (
	"encoding/json"

	"wavetap/core/export/internal/run"
)

// header returns the members of the file that come before traceEvents, as an object.
func header(p *run.Process, base int64) ([]byte, error) {
	members := map[string]any{
		"schemaVersion": 1, "displayTimeUnit": "ms", "baseTimeNanoseconds": base, "emulated": p.Emulated,
		"deviceProperties": devices(p),
	}
	if p.Row.Backlog.Valid {
		members["starts_late"] = true
	}
	if p.Row.Rank.Valid {
		members["distributedInfo"] = map[string]any{"rank": p.Row.Rank.Value}
	}
	// HolisticTraceAnalysis finds the rank with an expression that needs a blank after the colon.
	return json.MarshalIndent(members, "", " ")
}

// devices describes the GPUs in CUDA's terms. Readers index the list by device number, so it is padded with an
// entry for each lower-numbered GPU that the process did not see.
func devices(p *run.Process) []map[string]any {
	list := []map[string]any{}
	for _, a := range p.Agents {
		if !a.IsGPU() || a.TypeID >= maxDevices {
			continue
		}
		for len(list) <= int(a.TypeID) {
			list = append(list, map[string]any{"id": len(list)})
		}
		device := list[a.TypeID]
		device["name"], device["gcnArchName"] = a.Product, a.Name
		for key, property := range map[string]string{
			"numSms": "cu_count", "warpSize": "wave_front_size", "maxThreadsPerBlock": "workgroup_max_size",
		} {
			if value := a.Property(property); value.Valid {
				device[key] = value.Value
			}
		}
		if memory := a.Property("local_mem_size"); memory.Value > 0 { // The driver leaves it 0 on most GPUs.
			device["totalGlobalMem"] = memory.Value
		}
		if lds := a.Property("lds_size_in_kb"); lds.Valid {
			device["sharedMemPerBlock"] = lds.Value << 10
		}
		if a.WavesPerCU.Valid && a.WavefrontSize.Valid {
			device["maxThreadsPerMultiprocessor"] = a.WavesPerCU.Value * a.WavefrontSize.Value
		}
		// HIP reports the same numbers: 9 and 4 for gfx942.
		if version := a.Property("gfx_target_version"); version.Valid {
			device["computeMajor"], device["computeMinor"] = version.Value/10000, version.Value/100%100
		}
	}
	return list
}

// maxDevices is above the number of GPUs that the driver can have.
const maxDevices = 1 << 10
