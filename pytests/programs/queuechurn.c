// Threads make and destroy queues at the same time, so that one gets the address that another has just freed.
#include <pthread.h>

#include "gpu.h"

enum { THREADS = 6, QUEUES = 100 };

static void *churn(void *unused) {
  for (int i = 0; i < QUEUES; i++) {
    hsa_queue_t *queue;
    OK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, NULL, NULL, UINT32_MAX, UINT32_MAX, &queue));
    OK(hsa_queue_destroy(queue));
  }
  return unused;
}

int main(void) {
  pthread_t threads[THREADS];
  OK(hsa_init());
  OK(hsa_iterate_agents(note_gpu, NULL));
  for (int i = 0; i < THREADS; i++) OK(pthread_create(&threads[i], NULL, churn, NULL));
  for (int i = 0; i < THREADS; i++) OK(pthread_join(threads[i], NULL));
  return hsa_shut_down();
}
