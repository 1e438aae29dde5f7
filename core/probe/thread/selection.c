// The parts of a run that the user chose: periods of time, and ROCTx ranges.
#include "thread.h"

// core/record's nextPause follows the same schedule. They cannot share code: this runs on every call without Go, and
// that one lists the pauses of a process whose threads may record nothing at all.
bool in_period(void) {
  int64_t elapsed = now() - settings.start;
  for (const struct period *p = periods; p < periods + settings.periods; p++) {
    int64_t cycle = p->delay + p->duration;
    if (!p->repeat || elapsed / cycle < p->repeat) return elapsed % cycle >= p->delay;
    elapsed -= cycle * p->repeat;
  }
  return false;
}

// Whether a range's message matches one of the patterns in wire.TextRanges.
static bool names_range(const char *name, const char *message) {
  for (; *name != RANGE_END && *name != RANGE_REST; name++) {
    if (!*message) return false;
    bool wildcard = *name == RANGE_UNPRINTED, printable = *message >= ' ' && *message <= '~';
    if (wildcard ? printable : *message != *name) return false;
    message++;
    while (wildcard && (*message & 0xc0) == 0x80) message++; // Skip UTF-8's continuation bytes.
  }
  return *name == RANGE_REST || !*message;
}

// `list` is TEXT_RANGES or TEXT_REGIONS.
bool range_listed(int list, const char *message) {
  for (const char *name = setting_texts[list]; message && *name; name = strchr(name, RANGE_END) + 1)
    if (names_range(name, message)) return true;
  return false;
}
