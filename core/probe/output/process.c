// Announces this process image to the collector, and owns the rings that its threads share.
#include "output.h"

#include <sys/random.h>

// Definitions have a ring of their own size, so that a long kernel name fits however small the others are.
#define DEFINITIONS_BYTES (1 << 20)
#define COMMAND_BYTES (DEFINITIONS_BYTES / 2)
#define NUMBER_BYTES 64 // A longer value cannot be a rank or a job's size.

// This is reset after a capture, and in a forked child, which is announced only once it has something to record.
static struct process_image {
  pthread_once_t announced, events_opened;
  uint64_t id;
  pid_t pid;
  struct writer *definitions, *events;
} image;

// Notes why a program that is about to be started will go unrecorded, since it could not say so itself.
void check_child_can_record(void) {
  KEEP_ERRNO;
  NO_CANCELLATION;
  if (!collector_reachable()) note_unrecorded(UNRECORDED_OUT_OF_REACH);
  if (!may_make_file(RING_HEADER_BYTES + DEFINITIONS_BYTES)) note_unrecorded(UNRECORDED_NO_BUFFER);
}

// Copies the environment entries from which package rank works out the rank, and returns their size.
static size_t copy_rank_entries(char *text) {
  static const char *const names[] = {RANK_VARIABLES};
  char *end = text;
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    const char *value = getenv(names[i]);
    if (value && strlen(value) <= NUMBER_BYTES) end = stpcpy(stpcpy(stpcpy(end, names[i]), "="), value) + 1;
  }
  return end - text;
}

static void announce(void) {
  struct process record = {HEAD(KIND_PROCESS, process), getpid(), getppid(), 0, now()};
  image.pid = record.pid;
  if (getrandom(&image.id, sizeof image.id, GRND_NONBLOCK) < 0) image.id = record.time;
  image.definitions = writer_open(image.id, ROLE_DEFINITIONS, DEFINITIONS_BYTES);
  if (!image.definitions) return note_unrecorded(collector_gone() ? UNRECORDED_OUT_OF_REACH : UNRECORDED_NO_BUFFER);
  if (!armed) STORE(nearest_header, writer_ring(image.definitions));
  char *command = map_memory(COMMAND_BYTES);
  int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
  if (command != MAP_FAILED) record.entries = copy_rank_entries(command);
  ssize_t size = fd < 0 || command == MAP_FAILED ? 0 : read(fd, command + record.entries, COMMAND_BYTES - record.entries);
  writer_emit(image.definitions, &record.head, command, record.entries + (size < 0 ? 0 : size));
  if (fd >= 0) close(fd);
  if (command != MAP_FAILED) munmap(command, COMMAND_BYTES);
}

void process_reset(void) {
  writer_unmap_all();
  image = (struct process_image){.announced = PTHREAD_ONCE_INIT, .events_opened = PTHREAD_ONCE_INIT};
}

void process_after_fork(void) {
  if (nearest_header && image.definitions) { // An old size of 0 makes a second mapping, which outlasts the ring's.
    void *again = mremap(writer_ring(image.definitions), 0, RING_HEADER_BYTES, MREMAP_MAYMOVE);
    nearest_header = again == MAP_FAILED ? NULL : again;
  }
  writer_disown_all();
  process_reset();
}

// Whether this process has been announced. It is false in a vfork child, which has its parent's memory.
bool announced_here(void) { return image.definitions && image.pid == getpid(); }

void emit_exit(int code, uint16_t flags) {
  if (!announced_here()) return;
  struct exit record = {{KIND_EXIT, flags, sizeof record}, code & 0xff, now()};
  writer_emit(image.definitions, &record.head, NULL, 0);
}

void process_announce(void) { pthread_once(&image.announced, announce); }

static void open_events(void) { image.events = writer_open(image.id, ROLE_EVENTS, settings.ring_bytes); }

// Returns the shared ring with that role, or a ring for one thread; NULL if none can be made.
struct writer *process_writer(int role) {
  process_announce();
  if (!image.definitions || role == ROLE_DEFINITIONS) return image.definitions;
  if (role == ROLE_EVENTS) {
    pthread_once(&image.events_opened, open_events);
    return image.events;
  }
  struct writer *w = writer_borrow(role);
  return w ? w : writer_open(image.id, role, settings.ring_bytes);
}

struct ring *share_memory(int role, uint64_t bytes) {
  struct writer *w = process_writer(ROLE_DEFINITIONS) ? writer_open(image.id, role, bytes) : NULL;
  return w ? writer_ring(w) : NULL;
}

void count_without_ring(const struct head *record) {
  if (image.definitions) INCREMENT(writer_ring(image.definitions)->without_ring[record->kind]);
}

void count_unknown_packet(void) {
  HELD held = hold(RECORDING);
  if (held && image.definitions) INCREMENT(writer_ring(image.definitions)->unknown_packets);
}

// Whether the record is of an event that began in an earlier capture. In the list of kinds, those from
// KIND_DISPATCH to KIND_SCRATCH begin with an origin.
static bool stale(const struct head *record) {
  return record->kind >= KIND_DISPATCH && record->kind <= KIND_SCRATCH &&
         ((const struct origin *)(record + 1))->generation != generation;
}

// Writes a record to one of the rings that all threads share, and returns whether it was stored.
bool emit_shared(int role, const struct head *record, const void *text, size_t text_size) {
  HELD held = hold(AGENT_ONLY);
  if (!held || stale(record)) return false;
  struct writer *w = process_writer(role);
  if (!w) count_without_ring(record);
  return w && writer_emit(w, record, text, text_size);
}

void emit_note(uint64_t lost, const char *text) {
  struct note record = {HEAD(KIND_NOTE, note), lost};
  emit_shared(ROLE_DEFINITIONS, &record.head, text, strlen(text));
}
