// An HSA tool that prints how many signals for the GPU alone were created.
#define AMD_INTERNAL_BUILD
#include <hsa/hsa_api_trace.h>

#include <atomic>
#include <cstdio>

static decltype(&hsa_amd_signal_create) create;
static std::atomic<int> created;

__attribute__((destructor)) static void report() { printf("%d\n", created.load()); }

extern "C" bool OnLoad(HsaApiTable *table) {
  create = table->amd_ext_->hsa_amd_signal_create_fn;
  table->amd_ext_->hsa_amd_signal_create_fn = [](auto value, auto n, auto consumers, auto attributes, auto signal) {
    created += attributes == HSA_AMD_SIGNAL_AMD_GPU_ONLY;
    return create(value, n, consumers, attributes, signal);
  };
  return true;
}
