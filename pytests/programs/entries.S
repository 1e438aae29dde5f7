// Functions whose first bytes are hard to replace. Each is `long f(long x, long (*twice)(long))`, and is
// named by its fate: test_instrument.py lists the reasons for those that must be left alone.
// entries.c calls those in the table, with x from 1 to 3.

.macro start name
  .type \name, @function
\name:
  .cfi_startproc
.endm

.macro listed name
  .pushsection entries, "aw"
  .quad \name
  .popsection
.endm

.macro function name
  listed \name
  start \name
.endm

.macro end name
  .cfi_endproc
  .size \name, . - \name
.endm

.macro padding
  .nops 16
.endm

.macro save register
  push \register
  .cfi_adjust_cfa_offset 8
.endm

.macro leave_by register
  pop \register
  .cfi_adjust_cfa_offset -8
  ret
.endm

// Five bytes that could be moved.
.macro roomy
  mov $100, %eax
.endm

.data
.balign 16
numbers: .long 2, 20, 200, 2000
slot: .quad reads_return
pointer: .quad .Lpointed

.text
function probed_operand_before_immediate
  cmpl $2, numbers(%rip)
  sete %al
  movzbl %al, %eax
  ret
end probed_operand_before_immediate

function probed_vector_operand
  pshufd $2, numbers(%rip), %xmm0
  movd %xmm0, %eax
  ret
end probed_vector_operand

function probed_short_branch
  cmp $2, %edi
  je 1f
  inc %edi
1:mov %edi, %eax
  ret
end probed_short_branch

function probed_tail_call
  add $5, %edi
  jmp *%rsi
end probed_tail_call

// These four show where their callee returns to.
function probed_call
  save %rbx
  call reads_return
  leave_by %rbx
end probed_call

function probed_call_by_slot
  save %rbx
  call *slot(%rip)
  leave_by %rbx
end probed_call_by_slot

start probed_call_by_stack
  save %rsi
  nop
  call *(%rsp)
  leave_by %rsi
end probed_call_by_stack

function probed_passing_reader
  lea reads_return(%rip), %rsi
  jmp probed_call_by_stack
end probed_passing_reader

function probed_call_keeps_registers
  mov %edi, %eax
  save %rbx
  call probed_doubling_rax
  leave_by %rbx
end probed_call_keeps_registers

start probed_doubling_rax
  add %rax, %rax
  inc %rax
  ret
end probed_doubling_rax

function probed_tiny
  mov %edi, %eax
  ret
end probed_tiny
padding

function probed_early_return_address
  save %rbx
  call *%rsi
  leave_by %rbx
end probed_early_return_address
padding

function probed_early_loop
  xor %eax, %eax
1:add %edi, %eax
  dec %edi
  jnz 1b
  ret
end probed_early_loop
padding

function probed_short_loop_to_entry
  add $3, %rdi
  cmp $20, %rdi
  jl probed_short_loop_to_entry
  mov %edi, %eax
  ret
end probed_short_loop_to_entry
padding

function probed_long_loop_to_entry
  add $3, %rdi
  cmp $20, %rdi
  {disp32} jl probed_long_loop_to_entry
  mov %edi, %eax
  ret
end probed_long_loop_to_entry

function probed_moved_loop
  dec %edi
  jnz probed_moved_loop
  mov $9, %eax
  ret
end probed_moved_loop

function probed_loop_after_endbr
  endbr64
1:add $3, %rdi
  cmp $20, %rdi
  {disp32} jl 1b
  mov %edi, %eax
  ret
end probed_loop_after_endbr

function probed_fence
  lock orq $0, (%rsp)
  mov %edi, %eax
  ret
end probed_fence

function probed_under_two_names
  roomy
  ret
end probed_under_two_names
.type __alias, @function
.set __alias, probed_under_two_names

function probed_with_cold_part
  roomy
  mov %rdi, -8(%rsp)
  jmp red_zone.cold
end probed_with_cold_part

start red_zone.cold
  roomy
  add -8(%rsp), %rax
  ret
end red_zone.cold

function probed_entering_another
  roomy
  jmp .Lentered
end probed_entering_another

function entered_from_outside
  nop
.Lentered:
  roomy
  ret
end entered_from_outside

function in_jump_table
  nop
1:inc %edi
  cmp $9, %edi
  jg 2f
  lea 3f(%rip), %rdx
  movslq (%rdx), %rax
  add %rdx, %rax
  jmp *%rax
2:mov %edi, %eax
  ret
.section .rodata
.balign 4
3:.long 1b - 3b, 2b - 3b
.text
end in_jump_table

function entry_in_jump_table
1:add $1, %rdi
  cmp $9, %edi
  jg 2f
  lea 3f(%rip), %rdx
  movslq (%rdx), %rax
  add %rdx, %rax
  jmp *%rax
2:mov %edi, %eax
  ret
.section .rodata
.balign 4
3:.long 1b - 3b, 2b - 3b
.text
end entry_in_jump_table

function label_in_data
  nop
.Lpointed:
  inc %edi
  cmp $9, %edi
  jg 1f
  jmp *pointer(%rip)
1:mov %edi, %eax
  ret
end label_in_data

function label_by_arithmetic
  nop
1:inc %edi
  cmp $9, %edi
  jg 2f
  lea 2f(%rip), %rax
  add $1b - 2f, %rax
  jmp *%rax
2:mov %edi, %eax
  ret
end label_by_arithmetic

function with_landing_pad
  .cfi_lsda 0x1b, .Lhandlers
  nop
1:roomy
  ret
.section .gcc_except_table, "a"
.Lhandlers: .byte 0xff, 0xff, 1, 4, 0, 1, 1b - with_landing_pad, 0
.text
end with_landing_pad

function with_inner_label
  nop
inner_label:
  roomy
  ret
end with_inner_label

function counted_branch
  jrcxz 1f
  nop
  nop
  nop
1:roomy
  ret
end counted_branch

function with_data
  roomy
  ret
  .byte 0x06
end with_data

start reads_return
  mov (%rsp), %rax
  lea probed_call(%rip), %rdx
  sub %rdx, %rax
  ret
end reads_return

function pops_return
  pop %rcx
  roomy
  push %rcx
  ret
end pops_return

.type reads_return_undescribed, @function
reads_return_undescribed:
  push %rbx
  sub $16, %rsp
  mov 24(%rsp), %rax
  add $16, %rsp
  pop %rbx
  ret
.size reads_return_undescribed, . - reads_return_undescribed

start jumps_to_reader
  roomy
  jmp reads_return
end jumps_to_reader

start jumps_to_that
  roomy
  jmp jumps_to_reader
end jumps_to_that

start jumps_to_dlsym
  roomy
  jmp dlsym@PLT
end jumps_to_dlsym

start jumps_to_vfork
  roomy
  jmp *vfork@GOTPCREL(%rip)
end jumps_to_vfork

start loads_stack
  roomy
  mov (%rdi), %rsp
  ret
end loads_stack

start splits_stack
  cmp %fs:0x70, %rsp
  ret
end splits_stack

function probed_falling
  roomy
  cmp $2, %edi
end probed_falling
start fallen_into
  sete %al
  add $1, %eax
  ret
end fallen_into

function around
  roomy
  .type within, @function
within:
  roomy
  ret
  .size within, . - within
end around

.type unsized, @function
unsized:
  roomy
  ret

start resolver
  lea probed_tiny(%rip), %rax
  ret
end resolver
.type resolved, @gnu_indirect_function
.set resolved, resolver

// No padding is near the rest.
function probed_spacer
  .rept 30
  roomy
  .endr
  ret
end probed_spacer

function cramped
  mov %edi, %eax
  ret
end cramped

function cramped_call
  save %rbx
  call *%rsi
  leave_by %rbx
end cramped_call

function cramped_loop
  add $3, %rdi
  cmp $20, %rdi
  jl cramped_loop
  mov %edi, %eax
  ret
end cramped_loop

// What follows looks like padding, but is run.
function before_used_padding
  mov %edi, %eax
  ret
end before_used_padding
.Lused:
  padding
start probed_after_padding
  roomy
  ret
end probed_after_padding

function probed_using_padding
  .rept 30
  roomy
  .endr
  jmp .Lused
end probed_using_padding

.section .note.GNU-stack, "", @progbits
