// Connects to the collector. Each message takes a new connection, so the probe keeps no descriptor that the program
// could close or run out of.
#include "output.h"

#include <sys/socket.h>
#include <sys/un.h>

#define NOT_PRIVATE (S_IRWXG | S_IRWXO)

bool collector_ended;

// The header of this process's first ring or, until it has one, that of the nearest ancestor that it was forked from.
// A child of vfork or clone writes to it too, so only atomic operations are used.
struct ring *nearest_header;

void note_unrecorded(uint64_t cause) {
  struct ring *header = LOAD(nearest_header);
  if (header) __atomic_or_fetch(&header->unrecorded, cause, __ATOMIC_RELAXED);
}

// Checks the peer's user, since anyone can take the address of a collector that has died. In a user namespace the
// collector's user appears under this process's own id. If that id is unmapped, so does every other user, and then
// only a socket that is closed to others can be trusted.
static bool trusted(int fd, bool private) {
  struct ucred peer;
  return !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) &&
         (peer.uid == settings.collector.user || (peer.uid == geteuid() && (private || peer.uid != UNMAPPED_USER)));
}

// Returns a connected socket, or -1. If no collector is there, errno is ECONNREFUSED.
static int connect_to(const uint8_t name[SOCKET_NAME_BYTES], int flags) {
  struct sockaddr_un to = {.sun_family = AF_UNIX};
  memcpy(to.sun_path, name, SOCKET_NAME_BYTES);
  bool named = name[0]; // It is a file. An abstract name begins with a NUL.
  struct stat file;
  if (named && (stat(to.sun_path, &file) || file.st_ino != settings.collector.inode || file.st_mode & NOT_PRIVATE)) {
    errno = ECONNREFUSED;
    return -1;
  }
  int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0);
  if (fd < 0) return -1;
  socklen_t size = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(to.sun_path + 1);
  bool connected = !TEMP_FAILURE_RETRY(connect(fd, (const struct sockaddr *)&to, size));
  if (connected && trusted(fd, named)) return fd;
  int error = connected || (named && errno != EAGAIN) ? ECONNREFUSED : errno;
  close(fd);
  errno = error;
  return -1;
}

// Tries the abstract socket, and then the two paths of the one for other network namespaces.
static int reach(int flags) {
  const struct address *a = &settings.collector;
  int fd = connect_to(a->abstract, flags);
  if (fd < 0 && errno == ECONNREFUSED && a->path[0]) fd = connect_to(a->path, flags);
  if (fd < 0 && errno == ECONNREFUSED && a->proc_path[0]) fd = connect_to(a->proc_path, flags);
  return fd;
}

// Unlike the functions below, this does not end the recording if the answer is no.
bool collector_reachable(void) {
  int fd = reach(SOCK_NONBLOCK);
  if (fd < 0) return errno != ECONNREFUSED;
  close(fd);
  return true;
}

// Returns a connected socket, or -1. A refused connection ends the recording: the collector is dead or out of reach.
// The note says that it is out of reach, since a dead collector will not read the note.
static int dial(int flags) {
  int fd = reach(flags);
  if (fd < 0 && errno == ECONNREFUSED) {
    note_unrecorded(UNRECORDED_OUT_OF_REACH);
    STORE(collector_ended, true);
  }
  return fd;
}

// Wakes the collector, and returns whether that succeeded. It never blocks.
bool collector_wake(void) {
  KEEP_ERRNO;
  NO_CANCELLATION;
  int fd = dial(SOCK_NONBLOCK);
  if (fd < 0) return errno == EAGAIN && !collector_gone();
  close(fd);
  return true;
}

// Sends the collector the memfd of a new ring.
bool collector_send(uint64_t image, int role, int memfd) {
  int fd = dial(0);
  if (fd < 0) return false;
  struct hello hello = {.image = image, .role = role};
  memcpy(hello.token, settings.collector.token, sizeof hello.token);
  union {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof memfd)];
  } control = {.header = {CMSG_LEN(sizeof memfd), SOL_SOCKET, SCM_RIGHTS}};
  memcpy(CMSG_DATA(&control.header), &memfd, sizeof memfd);
  struct msghdr message = {.msg_iov = &(struct iovec){&hello, sizeof hello}, .msg_iovlen = 1,
                           .msg_control = &control, .msg_controllen = sizeof control};
  bool sent = TEMP_FAILURE_RETRY(sendmsg(fd, &message, MSG_NOSIGNAL)) == sizeof hello;
  close(fd);
  return sent;
}
