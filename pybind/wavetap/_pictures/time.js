// Nanoseconds as text.

function unitOf(nanoseconds) {
  return [[1e9, "s"], [1e6, "ms"], [1e3, "us"]].find(([size]) => nanoseconds >= size) ?? [1, "ns"]
}

function durationText(nanoseconds) {
  const [size, unit] = unitOf(nanoseconds)
  return `${(nanoseconds / size).toFixed(size > 1 ? 2 : 0)} ${unit}`
}

// A time in the unit that suits `largest`, with the digits that tell it from one `step` away.
function timeText(time, largest, step) {
  const [size, unit] = unitOf(largest)
  const digits = Math.max(0, Math.ceil(Math.log10(size / Math.max(step, 1)) - 1e-9))
  return `${(time / size).toFixed(digits).replace(/(?<=\.(\d{3})+)(?=\d)/g, "\u202f")} ${unit}`
}

function tickText(tick, ticks) {
  return timeText(tick, ticks.at(-1), ticks.length > 1 ? ticks[1] - ticks[0] : 1)
}
