// HIP 5.2's headers call this function, which ROCm 6's device libraries no longer have.
#include <hip/hip_runtime.h>

extern "C" __device__ void __atomic_work_item_fence(__cl_mem_fence_flags, __memory_order,
                                                    __memory_scope) {
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "");
}
