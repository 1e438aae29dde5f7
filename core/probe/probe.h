// The probe is the library that is preloaded into the profiled program, or that Python loads to trace itself. It holds
// only what cannot be Go: code that runs on every call, before HSA starts, or in a forked child.
//
// Each folder is a layer with one header, and uses only the layers before it: base, output, thread, agent, calls, torch,
// gpu, host, linker. The few functions that are called upward are marked "Upcall" where they are declared. The files in this
// folder tie the layers together when the process starts, forks and exits, and when HSA or a capture starts and ends.
#pragma once
#include "host/host.h"
#include "linker/linker.h"
#include "torch/torch.h"

#pragma GCC visibility push(hidden)

// fork.c
void reset_after_fork(void);

// start.c
void record_exit(int code);

// capture.c
void arm_process(void);
uint8_t begin_window(const char *encoded); // This and the next are upcalls from standby.c.
void end_window(void);

// standby.c
void standby_configure(void);
void standby_listen(void);
void standby_after_fork(void);

// hsatool.c
extern pthread_mutex_t lifecycle_lock; // Held while HSA or a capture starts or ends.
extern bool hsa_exiting;               // No window may begin or end any more.
void hsa_started(void *table);
void begin_agent(void);

#pragma GCC visibility pop
