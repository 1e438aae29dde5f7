// What a forked child forgets of its parent.
#include "probe.h"

void reset_after_fork(void) {
  forked_from_agent = agent_entry != NULL;
  pthread_mutex_init(&lifecycle_lock, NULL);
  thread_after_fork();
  process_after_fork();
  driver_after_fork();
  python_forget_lines();
  operators_reset();
  host_after_fork();
}
