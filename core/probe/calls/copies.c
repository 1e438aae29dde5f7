// Records the commonest requests for a copy without the agent, because entering Go would more than double their time.
#include "calls.h"

enum { POINTER_UNKNOWN = 0, POINTER_LOCKED = 2, POINTER_RESERVED = 5 }; // hsa_amd_pointer_type_t
enum { AGENT_DEVICE = 17, DEVICE_GPU = 1 };                             // hsa_agent_info_t and hsa_device_type_t
enum { LAST_DIRECTED_KIND = 3 };                                        // hipMemcpyDeviceToDevice

struct copying copying;

// Returns where an address lies, according to the HSA runtime. HIP goes by that too, whatever kind the program names.
uint8_t place_of_address(uintptr_t address) {
  struct { // The start of hsa_amd_pointer_info_t.
    uint32_t size, type;
    uint64_t unused[4], owner;
  } info = {.size = sizeof info};
  ((int (*)(uintptr_t, void *, void *, void *, void *))copying.pointer_info)(address, &info, NULL, NULL, NULL);
  if (info.type == POINTER_LOCKED) return ON_HOST;
  if (info.type == POINTER_UNKNOWN) return UNLISTED;
  uint32_t device;
  if (info.type == POINTER_RESERVED || !info.owner || ((int (*)(uint64_t, int, void *))copying.agent_info)(info.owner, AGENT_DEVICE, &device))
    return NOWHERE;
  return device == DEVICE_GPU ? ON_DEVICE : ON_HOST;
}

// Returns where one end of a copy lies, or NOWHERE if only the agent can tell. In a hipMemcpyKind, one bit says that
// the source is on a device, and another that the destination is.
static uint8_t place_of_end(uintptr_t address, uint32_t kind, uint32_t bit) {
  uint8_t place = place_of_address(address);
  if (place != UNLISTED) return place;
  if (kind <= LAST_DIRECTED_KIND) return kind & bit ? ON_DEVICE : ON_HOST;
  return LOAD(copying.reservations) ? NOWHERE : ON_HOST;
}

// Records a call of a FOLLOW_LINEAR function that was not captured into a graph. Returns false if the agent must do it.
bool record_linear_copy(const struct followed *call) {
  const uint64_t *arguments = (const uint64_t *)call->registers; // The destination, the source, the size and the kind.
  if (call->origin.flags & FLAG_HIDDEN || !(settings.traced & TRACE_COPIES) || !arguments[2]) return true;
  if (!LOAD(copying.pointer_info)) return false;
  struct copy_request record = {
      HEAD(KIND_COPY_REQUEST, copy_request), call->origin, call->start, arguments[2], 0, call->function,
      place_of_end(arguments[1], arguments[3], 2), place_of_end(arguments[0], arguments[3], 1), 0};
  if (record.from == NOWHERE || record.to == NOWHERE) return false;
  record.head.flags = copying.flags;
  emit_shared(ROLE_EVENTS, &record.head, NULL, 0);
  return true;
}
