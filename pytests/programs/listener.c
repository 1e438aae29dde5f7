// Says what reaches it. Each signal and each line of input gets one line of output.
#define _GNU_SOURCE
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "check.h"

// The arguments are the numbers of the signals to listen for, or "leave" to start a process group.
int main(int argc, char **argv) {
  sigset_t wanted;
  sigemptyset(&wanted);
  for (int i = 1; i < argc; i++)
    if (strcmp(argv[i], "leave")) sigaddset(&wanted, atoi(argv[i]));
    else OK(setpgid(0, 0));
  OK(sigprocmask(SIG_BLOCK, &wanted, NULL));
  struct pollfd sources[] = {{signalfd(-1, &wanted, 0), POLLIN, 0}, {0, POLLIN, 0}};
  dprintf(1, "ready %d %d\n", getpid(), tcgetpgrp(0) == getpgrp());
  for (;;) {
    struct signalfd_siginfo got;
    char line[256] = "";
    if (poll(sources, 2, -1) <= 0) continue;
    if (sources[0].revents) {
      EXPECT(read(sources[0].fd, &got, sizeof got) == sizeof got);
      dprintf(1, "signal %d\n", got.ssi_signo);
    } else if (read(0, line, sizeof line - 1) <= 0) {
      return 7;
    } else if (!strcmp(line, "suspend\n")) {
      raise(SIGTSTP);
    } else if (!strcmp(line, "stop\n")) {
      raise(SIGSTOP);
    } else {
      dprintf(1, "read %s", line);
    }
  }
}
