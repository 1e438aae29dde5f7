// Begins a kernel, which finds 16 bytes of arguments in s[4:7], its workgroup's x in s2
// and its work-item's x in v0.
.macro begin name
  .rodata
  .p2align 6
  .amdhsa_kernel \name
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_next_free_vgpr 32
    .amdhsa_next_free_sgpr 32
    .amdhsa_accum_offset 32
    .amdhsa_reserve_xnack_mask 1
  .end_amdhsa_kernel
  .text
  .globl \name
  .protected \name
  .p2align 8
  .type \name,@function
\name:
  s_load_dwordx4 s[4:7], s[0:1], 0
  s_waitcnt lgkmcnt(0)
.endm
