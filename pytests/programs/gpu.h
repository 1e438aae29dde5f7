// For the programs that use HSA without HIP.
#pragma once
#include <hsa/hsa.h>

#include "check.h"

static hsa_agent_t gpu;

// Given to hsa_iterate_agents, it sets `gpu` to the last one.
static hsa_status_t note_gpu(hsa_agent_t agent, void *unused) {
  (void)unused;
  hsa_device_type_t type;
  OK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
  if (type == HSA_DEVICE_TYPE_GPU) gpu = agent;
  return HSA_STATUS_SUCCESS;
}
