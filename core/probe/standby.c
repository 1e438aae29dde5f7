// Windows: captures that another process begins and ends. wire/standby.go describes the exchange.
// A thread of the probe's waits for them, from when the process starts HSA or Python arms it.
#include "probe.h"

#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>

// The program may close any descriptor, and open something else under its number.
struct owned {
  int fd;
  ino_t inode;
};

static struct owned bell = {-1, 0}, window = {-1, 0};
static uint64_t tree;

static struct owned new_socket(int flags) {
  struct stat file;
  int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
  return fd < 0 || fstat(fd, &file) ? (struct owned){-1, 0} : (struct owned){fd, file.st_ino};
}

static bool still_ours(struct owned s) {
  struct stat file;
  return !fstat(s.fd, &file) && S_ISSOCK(file.st_mode) && file.st_ino == s.inode;
}

static void drop(struct owned *s) {
  if (still_ours(*s)) raw_syscall(SYS_close, s->fd);
  s->fd = -1;
}

static uint64_t random_id(void) {
  uint64_t id;
  return getrandom(&id, sizeof id, GRND_NONBLOCK) < 0 ? (uint64_t)now() : id;
}

// Fills in an abstract address, and returns its size.
static socklen_t address_of(struct sockaddr_un *a, const char *prefix, uint64_t member) {
  *a = (struct sockaddr_un){.sun_family = AF_UNIX};
  return offsetof(struct sockaddr_un, sun_path) + 1 + sprintf(a->sun_path + 1, "%s%016lx-%lx", prefix, tree, member);
}

static bool receive(void *to, size_t size) {
  return TEMP_FAILURE_RETRY(recv(window.fd, to, size, MSG_WAITALL)) == (ssize_t)size;
}

static bool wait_at_most(int seconds) {
  return !setsockopt(window.fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){seconds, 0}, sizeof(struct timeval));
}

static uint8_t accept_invitation(pid_t attacher) {
  struct invitation invitation;
  if (!receive(&invitation, sizeof invitation)) return CAPTURE_FAILED;
  char *message = map_memory(invitation.bytes + 1);
  if (message == MAP_FAILED) return CAPTURE_FAILED;
  if (invitation.let_read) prctl(PR_SET_PTRACER, attacher); // Linux undoes this when that process ends.
  uint8_t answer = receive(message, invitation.bytes) ? begin_window(message) : CAPTURE_FAILED;
  munmap(message, invitation.bytes + 1);
  return answer;
}

// Joins the tree's window, if it has one. An attacher that is stopped holds the caller up for a second at most.
static void join(void) {
  struct sockaddr_un to;
  struct ucred peer;
  socklen_t size = address_of(&to, WINDOW_PREFIX, 0);
  window = new_socket(SOCK_NONBLOCK);
  if (connect(window.fd, (const struct sockaddr *)&to, size) || fcntl(window.fd, F_SETFL, 0) || !wait_at_most(1) ||
      getsockopt(window.fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) ||
      (peer.uid && (peer.uid != geteuid() || peer.uid == UNMAPPED_USER)))
    return drop(&window);
  uint8_t answer = accept_invitation(peer.pid);
  send(window.fd, &answer, sizeof answer, MSG_NOSIGNAL);
  if (answer != CAPTURE_BEGAN) drop(&window);
}

static void *serve(void *unused UNUSED) {
  own_thread = true;
  prctl(PR_SET_NAME, "wavetap-standby");
  for (;;) {
    if (window.fd >= 0) {
      if (still_ours(window) && wait_at_most(0)) receive(&(char){0}, 1);
      end_window();
      drop(&window);
    }
    if (!still_ours(bell)) return NULL;
    int caller = accept4(bell.fd, NULL, NULL, SOCK_CLOEXEC);
    if (caller < 0) {
      nanosleep(&(struct timespec){0, 100000000}, NULL); // The process has no descriptor to spare.
      continue;
    }
    char request = 0;
    setsockopt(caller, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){1, 0}, sizeof(struct timeval));
    if (recv(caller, &request, 1, 0) == 1) join();
    raw_syscall(SYS_close, caller);
  }
}

// The settings say which tree the process belongs to.
void standby_configure(void) { tree = settings.tree; }

// From now on the process can be attached to. It joins a window that is already open before this returns.
void standby_listen(void) {
  KEEP_ERRNO;
  NO_CANCELLATION;
  static pid_t listening;
  if (__atomic_exchange_n(&listening, getpid(), __ATOMIC_RELAXED) == getpid() || forked_from_agent) return;
  if (!tree) tree = random_id();
  struct sockaddr_un own;
  socklen_t size = address_of(&own, MEMBER_PREFIX, random_id());
  bell = new_socket(0);
  if (bind(bell.fd, (const struct sockaddr *)&own, size) || listen(bell.fd, SOMAXCONN)) return drop(&bell);
  join();
  sigset_t all, mask;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &mask);
  pthread_t thread;
  own_thread = true;
  int failed = pthread_create(&thread, NULL, serve, NULL) || pthread_detach(thread);
  own_thread = false;
  pthread_sigmask(SIG_SETMASK, &mask, NULL);
  if (!failed) return;
  if (window.fd >= 0) end_window();
  standby_after_fork();
}

void standby_after_fork(void) {
  drop(&bell);
  drop(&window);
}
