// Profiles the host's own code: probes on the entries of functions, and samples of stacks.
#pragma once
#include "../agent/agent.h"

#pragma GCC visibility push(hidden)

// returns.S
#define RETURN_STUBS (1 << 17) // As in returns.S.
extern const uint64_t return_stubs[RETURN_STUBS];
extern uintptr_t real_returns[RETURN_STUBS];
void probe_hook(void);
void with_vectors_saved(void (*function)(void *), void *argument);

// patch.c
const struct patched_module *plan_for(const struct dl_phdr_info *module);
const char *patch_module(const struct dl_phdr_info *module, const struct patched_module *plan, struct image **image);

// images.c
extern size_t attached_count;
bool scan_images(void);
const struct image *probe_image_of(uintptr_t bias);
const char *function_label(uint32_t function);

// steps.c
bool steps_start(uint32_t index);
void steps_finish(void);
void steps_release(void);
void steps_after_fork(void);
void steps_spawned(uint32_t index);
void probe_enter(uintptr_t *slot, uint32_t function);
void probe_leave(uintptr_t *slot);
void leave_frames_below(uintptr_t stack_pointer);

// samplestack.c
#define READ_BYTES (32 << 10)
#define SAMPLE_RING_BYTES (1 << 20)

// The memory with which one thread at a time is sampled.
struct sampler {
  uint64_t copy[STACK_COPY_BYTES / 8]; // The stack as it was last sent; see wire.Sample.
  uint64_t read[READ_BYTES / 8];
  uint64_t blocks[32];           // While Python's frames are read, the address of each part of `read`.
  uint64_t codes[PY_CODE_SLOTS]; // The identity of the code object that was last sent for each slot.
  uint64_t thread, python_state; // The thread's pthread_t, and the PyThreadState that it last had.
  struct ring *ring;
  int64_t skipped; // Periods that were skipped for a deep stack, and that no sample accounts for yet.
  bool idle;
  struct sampler *next;
};

// A sample that is being written.
struct draft {
  struct sampler *sampler;
  uint64_t at, limit; // Positions in the ring.
  struct sample record;
};

static inline void put(struct draft *d, uint64_t word) {
  char *data = (char *)d->sampler->ring + RING_HEADER_BYTES;
  *(uint64_t *)(data + (d->at & (SAMPLE_RING_BYTES - 1))) = word;
  d->at += 8;
}

static inline void put_struct(struct draft *d, const void *from, size_t bytes) {
  typedef uint64_t __attribute__((may_alias, aligned(1))) any_word;
  for (size_t i = 0; i < bytes / 8; i++) put(d, ((const any_word *)from)[i]);
}

void take_sample(struct sampler *s, const ucontext_t *context, struct extent stack, int64_t time, int64_t period,
                 int64_t periods);

// samplepython.c
void send_python_frames(struct draft *d, struct extent own); // `own` is memory that can be read in place.

// samplemodules.c
extern bool modules_inherited;
void announce_inherited_modules(void);
void sampler_modules_changed(void);
void announce_modules_anew(void);

// sampler.c
void sampler_thread_start(void);
void sampler_thread_end(void);
void sampler_after_fork(void);
void sampler_window_begin(void);
void sampler_window_end(void);

// threads.c
void host_configure(void);
void host_stand_by(void);
void host_modules_changed(void);
void host_after_fork(void);
bool host_thread_start(void); // Upcall from steps.c, since a thread may first be seen inside a probe.

#pragma GCC visibility pop
