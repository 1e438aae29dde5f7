// Starts threads one after another, and prints what the process holds after a few and after many.
#define _GNU_SOURCE
#include <dirent.h>
#include <pthread.h>
#include <threads.h>
#include <unistd.h>

#include "check.h"

static pthread_key_t key;
static volatile long total;

__attribute__((noinline)) void farewell(void *n) { total += (long)n; }

__attribute__((noinline)) int work(void *n) {
  OK(pthread_setspecific(key, n));
  return gettid();
}

static void *posix_work(void *n) { return (void *)(long)work(n); }

static int lines(const char *path) {
  FILE *file = fopen(path, "r");
  int count = 0;
  for (int c; file && (c = getc(file)) != EOF;) count += c == '\n';
  if (file) fclose(file);
  return count;
}

static void print_holdings(void) {
  int descriptors = 0;
  DIR *directory = opendir("/proc/self/fd");
  while (readdir(directory)) descriptors++;
  closedir(directory);
  fprintf(stderr, "holds %d %d %d\n", descriptors, lines("/proc/self/timers"), lines("/proc/self/maps"));
}

int main(void) {
  OK(pthread_key_create(&key, farewell));
  for (long i = 1; i <= 300; i++) {
    pthread_t thread;
    void *tid = NULL;
    int c11_tid = 0;
    if (i % 2) OK(pthread_create(&thread, NULL, posix_work, (void *)i) || pthread_join(thread, &tid));
    else OK(thrd_create(&thread, work, (void *)i) || thrd_join(thread, &c11_tid));
    printf("%ld\n", (long)tid + c11_tid);
    if (i == 10 || i == 300) print_holdings();
  }
}
