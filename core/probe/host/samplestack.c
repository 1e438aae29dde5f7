// Writes a sample, in the signal handler. It takes no lock, calls no library and never waits for the collector.
// Linux is the first to touch each page of the stack, so a bad stack pointer gives an error and not a fault.
#include "host.h"

#include <sys/uio.h>

#define RED_ZONE_BYTES 128
#define BLOCK_WORDS (STACK_BLOCK_BYTES / 8)
#define WORST_BLOCK_BYTES (8 + STACK_BLOCK_BYTES + 16 * BLOCK_WORDS) // The size of a block in which every word is a stub.
#define FULL_RATE_BYTES (128 << 10)
#define UNKNOWN_STACK_BYTES (64 << 10) // How much is copied of a coroutine's stack, whose end is not known.

// If the address is a return stub, this adds the real return address to the sample.
static void send_stub_target(struct draft *d, uint64_t address) {
  uint64_t offset = address - (uintptr_t)return_stubs;
  if (offset >= sizeof return_stubs) return;
  const uintptr_t *real = &real_returns[offset / sizeof *return_stubs];
  put(d, (uintptr_t)real);
  put(d, *real);
}

static void send_if_changed(struct draft *d, uint64_t place, const uint64_t *block) {
  uint64_t *copy = d->sampler->copy + place / 8, difference = 0;
  for (int i = 0; i < BLOCK_WORDS; i++) difference |= copy[i] ^ block[i];
  if (!difference) return;
  if (d->limit - d->at < WORST_BLOCK_BYTES) {
    d->record.head.flags = FLAG_HIDDEN;
    return;
  }
  put(d, place);
  for (int i = 0; i < BLOCK_WORDS; i++) {
    copy[i] = block[i];
    put(d, copy[i]);
  }
  for (int i = 0; i < BLOCK_WORDS; i++) send_stub_target(d, block[i]);
}

// Tests an address with an invalid sigprocmask: Linux reads the new mask before it refuses the operation.
static bool readable(uint64_t address) {
  return raw_syscall(SYS_rt_sigprocmask, -1, address, 0, sizeof(uint64_t)) == -EINVAL;
}

// Copies the top of the thread's own stack, which no other thread unmaps, and so can be read in place.
static struct extent copy_own_stack(struct draft *d, uint64_t pointer, uint64_t end) {
  uint64_t start = (pointer - RED_ZONE_BYTES) & -STACK_BLOCK_BYTES, at;
  if (!readable(start)) start += STACK_BLOCK_BYTES; // The red zone is in a guard page.
  for (at = start; at < end && ((at != start && at % PAGE) || readable(at)); at += STACK_BLOCK_BYTES)
    send_if_changed(d, at % STACK_WINDOW, (const uint64_t *)at);
  return (struct extent){start, at};
}

// Copies any memory, from a stack pointer up to `end`, or as far as is readable and fits the window.
static struct extent copy_stack(struct draft *d, uint64_t pointer, uint64_t end, uint64_t place, uint64_t window) {
  uint64_t start = (pointer - RED_ZONE_BYTES) & -STACK_BLOCK_BYTES, at = start;
  while (at < end && at - start < window) {
    uint64_t size = min(end - at, window - (at - start));
    size = size < READ_BYTES ? (size + STACK_BLOCK_BYTES - 1) & -STACK_BLOCK_BYTES : READ_BYTES;
    struct iovec into = {d->sampler->read, size}, from = {(void *)at, size};
    long got = raw_syscall(SYS_process_vm_readv, d->record.tid, (long)&into, 1, (long)&from, 1);
    if (got == -EFAULT && at + STACK_BLOCK_BYTES <= pointer) { // The red zone is in a guard page.
      at += STACK_BLOCK_BYTES;
      start = at;
      continue;
    }
    if (got < 0 && got != -EFAULT) d->record.error = -got;
    if (got < STACK_BLOCK_BYTES) break;
    for (long i = 0; i < got / STACK_BLOCK_BYTES; i++, at += STACK_BLOCK_BYTES)
      send_if_changed(d, place + (at & (window - 1)), d->sampler->read + i * BLOCK_WORDS);
  }
  return (struct extent){start, at};
}

// Returns the stack pointer at which the program's handler, on the alternate stack, interrupted the thread; or 0.
// It is in the topmost ucontext_t on that stack, which is recognised because its uc_stack describes the stack.
static uint64_t interrupted_at(const struct draft *d, const stack_t *alternate) {
  const uint64_t *side = d->sampler->copy + STACK_WINDOW / 8;
  struct extent copied = d->record.side;
#define SAVED(name) side[(context + offsetof(ucontext_t, name)) % SIDE_WINDOW / 8]
  for (uint64_t context = copied.end - offsetof(ucontext_t, uc_sigmask); within(copied, context); context -= 8)
    if (SAVED(uc_stack.ss_sp) == (uintptr_t)alternate->ss_sp && SAVED(uc_stack.ss_size) == alternate->ss_size)
      return SAVED(uc_mcontext.gregs[REG_RSP]);
  return 0;
}

static void copy_stacks(struct draft *d, const ucontext_t *context, struct extent stack) {
  const stack_t *alternate = &context->uc_stack;
  struct extent side = {(uintptr_t)alternate->ss_sp, (uintptr_t)alternate->ss_sp + alternate->ss_size};
  uint64_t pointer = context->uc_mcontext.gregs[REG_RSP];
  if (within(side, pointer)) {
    d->record.side = copy_stack(d, pointer, side.end, STACK_WINDOW, SIDE_WINDOW);
    pointer = interrupted_at(d, alternate);
  }
  if (!within(stack, pointer) && d->record.agent_frame) pointer = d->record.agent_frame;
  uint64_t end = within(stack, pointer) ? stack.end : pointer + UNKNOWN_STACK_BYTES;
  bool near_top = within(stack, pointer) && end - pointer < STACK_WINDOW - PAGE;
  d->record.stack = near_top ? copy_own_stack(d, pointer, end) : copy_stack(d, pointer, end, 0, STACK_WINDOW);
}

// A deep stack takes long to compare, so it is sampled less often. Returns the periods that this sample
// stands for, or 0 to skip it.
static int64_t periods_to_record(struct sampler *s, struct extent stack, uint64_t pointer, int64_t periods) {
  uint64_t depth = within(stack, pointer) ? stack.end - pointer : 0;
  int64_t every = 1 + min(depth, STACK_WINDOW - 1) / FULL_RATE_BYTES;
  if (every == 1) return periods;
  periods += s->skipped;
  s->skipped = periods % every;
  return periods - s->skipped;
}

void take_sample(struct sampler *s, const ucontext_t *context, struct extent stack, int64_t time, int64_t period,
                 int64_t periods) {
  periods = periods_to_record(s, stack, context->uc_mcontext.gregs[REG_RSP], periods);
  if (!periods) return;
  static const uint8_t by_dwarf_number[SAMPLE_REGISTERS] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                                            REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                                            REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
  uint64_t head = s->ring->head;
  struct draft d = {s, head + sizeof d.record, LOAD(s->ring->tail) + SAMPLE_RING_BYTES,
                    {HEAD(KIND_SAMPLE, sample), sampled_state.tid, .time = time, .period = period * periods,
                     .agent_frame = sampled_state.agent_frame}};
  if (d.at + WORST_BLOCK_BYTES > d.limit) {
    INCREMENT(s->ring->dropped[KIND_SAMPLE]);
    return;
  }
  for (int i = 0; i < SAMPLE_REGISTERS; i++) {
    d.record.registers[i] = context->uc_mcontext.gregs[by_dwarf_number[i]];
    send_stub_target(&d, d.record.registers[i]);
  }
  copy_stacks(&d, context, stack);
  bool own = within(stack, d.record.stack.start);
  if (python_layout.minor) send_python_frames(&d, own ? d.record.stack : (struct extent){0});
  if (d.record.head.flags) INCREMENT(s->ring->dropped[KIND_SAMPLE]);
  uint64_t end = d.at;
  d.record.head.size = end - head;
  d.at = head;
  put_struct(&d, &d.record, sizeof d.record);
  STORE(s->ring->head, end);
}
