// The way from the probe to the collector: the settings, the connection, the rings, and whether they may be used now.
#pragma once
#include "../base/base.h"

#pragma GCC visibility push(hidden)

#define HEAD(kind, type) {kind, 0, sizeof(struct type)}

// A counter that every thread changes. It has a cache line to itself, so that reading its neighbours stays fast.
struct contended {
  _Alignas(64) uint64_t count;
};

// settings.c
extern struct settings settings;
extern struct period periods[MAX_PERIODS];
extern const struct patched_module *patched_modules;
extern const char *setting_texts[TEXTS];
bool settings_decode(const char *value);

// collector.c
#define UNMAPPED_USER 65534 // In a user namespace, every user who has no id there appears as this one.
extern bool collector_ended;
extern struct ring *nearest_header;
static inline bool collector_gone(void) { return LOAD(collector_ended); }
bool collector_send(uint64_t image, int role, int memfd);
bool collector_wake(void);
bool collector_reachable(void);
void note_unrecorded(uint64_t cause);

// ring.c
struct writer;
struct writer *writer_open(uint64_t image, int role, uint64_t bytes);
bool may_make_file(size_t size);
void writer_unmap_all(void);
void writer_disown_all(void);
static inline struct ring *writer_ring(struct writer *w) { return (struct ring *)w; }
struct writer *writer_borrow(int role);
void writer_return(struct writer *w);
char *writer_data(struct writer *w);
uint64_t writer_limit(struct writer *w);
bool writer_must_drop(struct writer *w);
extern THREAD_LOCAL bool writing; // The thread is inside writer_emit.
bool writer_emit(struct writer *w, const struct head *record, const void *text, size_t text_size);
void writer_emit_call(struct writer *w, const struct call *call);

// stage.c
// An armed process (one in which Python has loaded the probe, or one that stands by) goes up through these stages as a
// capture begins, and down as it ends. Any other process is always at RECORDING.
enum stage { IDLE, AGENT_ONLY, RECORDING };
extern enum stage stage;
extern bool armed, standing_by, has_collector; // A process stands by under `wavetap run --standby`.
extern uint16_t generation; // The number of the latest capture.
extern struct contended holders;
bool hold_capture(enum stage least);
void await_zero(const uint64_t *count);

// Upcall to start.c. Another library's constructor may call the probe before the probe's own constructor has run, so
// every entry point asks whether it is recording, and the first one configures the process.
bool configure_process(void);
static inline bool recording(void) { return (LOAD(has_collector) || configure_process()) && !collector_gone(); }

static inline bool may_record(void) { return recording() || armed; }

// `HELD held = hold(stage);` says whether the process is recording, and if so keeps it from falling below
// that stage until the block ends. Rings may be touched only meanwhile, since a capture's end unmaps them.
#define HELD __attribute__((cleanup(release_hold))) const bool
static inline bool hold(enum stage least) { return armed ? hold_capture(least) : recording(); }
static inline void release_hold(const bool *held) {
  if (armed && *held) __atomic_sub_fetch(&holders.count, 1, __ATOMIC_RELEASE);
}

// process.c
void process_announce(void);
struct ring *share_memory(int role, uint64_t bytes);
struct writer *process_writer(int role);
bool emit_shared(int role, const struct head *record, const void *text, size_t text_size);
void emit_note(uint64_t lost, const char *text);
void count_without_ring(const struct head *record);
void count_unknown_packet(void);
void check_child_can_record(void);
void emit_exit(int code, uint16_t flags);
bool announced_here(void);
void process_reset(void);
void process_after_fork(void);

#pragma GCC visibility pop
