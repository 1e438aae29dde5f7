// An HSA tool that gives the program intercept queues, and passes their packets on. It shows what ROCr's queue costs.
#define AMD_INTERNAL_BUILD
#include <hsa/hsa_api_trace.h>

static AmdExtTable amd;

static void pass_on(const void *packets, uint64_t count, uint64_t, void *, hsa_amd_queue_intercept_packet_writer write) {
  write(packets, count);
}

static hsa_status_t create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type, void (*failed)(hsa_status_t, hsa_queue_t *, void *),
                           void *data, uint32_t private_bytes, uint32_t group_bytes, hsa_queue_t **queue) {
  hsa_status_t status = amd.hsa_amd_queue_intercept_create_fn(agent, size, type, failed, data, private_bytes, group_bytes, queue);
  return status ? status : amd.hsa_amd_queue_intercept_register_fn(*queue, pass_on, nullptr);
}

extern "C" bool OnLoad(HsaApiTable *table, uint64_t, uint64_t, const char *const *) {
  amd = *table->amd_ext_;
  table->core_->hsa_queue_create_fn = create;
  return true;
}
