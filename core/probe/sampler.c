// Samples the stacks of profiled threads.
#include "probe.h"

void sampler_thread_start(void) {}
void sampler_thread_end(void) {}
void sampler_after_fork(void) {}
void sampler_modules_changed(void) {}
