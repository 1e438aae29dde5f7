// Adds a thread's Python frames to its sample, in the signal handler.
//
// The signal may have interrupted the interpreter as it links or frees a frame, and at exit another thread may free all
// of them. So no pointer is trusted: Linux does the reading, every walk is bounded, and no function of Python's is
// called. core/internal/binaries/cpython makes the same walk for a waiting thread.
#include "host.h"

#include <sys/uio.h>

#define BLOCKS (sizeof((struct sampler *)0)->blocks / sizeof(uint64_t))
#define BLOCK_BYTES (READ_BYTES / BLOCKS)

// Reads the process's memory through a cache of blocks, which lasts for one sample.
struct reader {
  struct draft *draft;
  struct extent own; // The part of the thread's stack that can be read in place.
  uint64_t count, last; // How many blocks were read, and which was used last.
  bool failed;
};

static uint64_t read_word(struct reader *r, uint64_t address) {
  struct sampler *s = r->draft->sampler;
  address &= -8;
  if (within(r->own, address)) return *(const uint64_t *)address;
  uint64_t start = address & -BLOCK_BYTES, cached = min(r->count, BLOCKS), i = r->last;
  if (!cached || s->blocks[i] != start)
    for (i = 0; i < cached && s->blocks[i] != start; i++) continue;
  if (i == cached) {
    i = r->count % BLOCKS;
    struct iovec into = {s->read + i * BLOCK_BYTES / 8, BLOCK_BYTES}, from = {(void *)start, BLOCK_BYTES};
    r->failed = r->failed || raw_syscall(SYS_process_vm_readv, r->draft->record.tid, (long)&into, 1, (long)&from, 1) != BLOCK_BYTES;
    if (r->failed) return 0;
    s->blocks[i] = start;
    r->count++;
  }
  r->last = i;
  return s->read[(i * BLOCK_BYTES + address - start) / 8];
}

// Returns a word whose low bytes are those at an address that is not aligned.
static uint64_t part(struct reader *r, uint64_t address) { return read_word(r, address) >> address % 8 * 8; }

static uint64_t innermost_frame(struct reader *r, uint64_t state) {
  const struct python_layout *l = &python_layout;
  return read_word(r, l->frame ? state + l->frame : read_word(r, state + l->cframe) + l->cframe_frame);
}

static bool runs_here(struct reader *r, uint64_t state) {
  return read_word(r, state + python_layout.thread_id) == r->draft->sampler->thread && innermost_frame(r, state);
}

// Returns the thread's PyThreadState, or 0 if the thread is not in Python code.
static uint64_t find_state(struct reader *r) {
  const struct python_layout *l = &python_layout;
  int steps = 0;
  uint64_t interpreter = read_word(r, l->interpreters);
  for (; interpreter && steps++ < PY_MAX_THREADS; interpreter = read_word(r, interpreter + l->next_interpreter)) {
    uint64_t state = read_word(r, interpreter + l->first_thread);
    for (; state && steps++ < PY_MAX_THREADS; state = read_word(r, state + PY_NEXT_THREAD))
      if (runs_here(r, state)) return state;
  }
  return 0;
}

static uint64_t str_bytes(struct reader *r, uint64_t str) {
  uint64_t state = read_word(r, str + PY_STR_STATE), length = read_word(r, str + PY_OBJECT_LENGTH);
  if (!(state & PY_STR_COMPACT)) return 0;
  return min((state & PY_STR_ASCII ? python_layout.ascii : python_layout.wide) + length * (state >> 2 & 7), PY_MAX_NAME_BYTES);
}

static uint64_t mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15ull;
  return hash ^ hash >> 32;
}

// Returns a number that tells a code object from the earlier ones at its address. Before 3.12 gave them versions, two
// that `exec` makes in turn may differ only in the characters of their names.
static uint64_t identity(struct reader *r, uint64_t code) {
  const struct python_layout *l = &python_layout;
  if (l->version) return mix(code, (uint32_t)part(r, code + l->version)) | 1;
  uint64_t name = read_word(r, code + l->name), bytes = str_bytes(r, name), hash = mix(code, bytes);
  hash = mix(mix(hash, read_word(r, code + l->filename)), read_word(r, code + l->line_table));
  hash = mix(mix(hash, read_word(r, code + PY_OBJECT_LENGTH)), (uint32_t)part(r, code + l->first_line));
  for (uint64_t at = l->ascii; at < bytes; at += 8) hash = mix(hash, read_word(r, name + at));
  return hash | 1;
}

static bool has_room(struct draft *d, uint64_t bytes) {
  if (d->limit - d->at < bytes) d->record.head.flags = FLAG_HIDDEN;
  return !d->record.head.flags;
}

// Writes an entry and the code object that it defines, or nothing.
static bool define(struct reader *r, const struct python_frame *entry, uint64_t code) {
  const struct python_layout *l = &python_layout;
  struct draft *d = r->draft;
  uint64_t start = d->at, objects[] = {read_word(r, code + l->name), read_word(r, code + l->filename), read_word(r, code + l->line_table)};
  uint64_t table_bytes = min(PY_BYTES_DATA + read_word(r, objects[2] + PY_OBJECT_LENGTH), PY_MAX_TABLE_BYTES);
  struct python_code record = {part(r, code + l->first_line),
                               {(str_bytes(r, objects[0]) + 7) / 8, (str_bytes(r, objects[1]) + 7) / 8, (table_bytes + 7) / 8}};
  if (!has_room(d, sizeof *entry + sizeof record + 8 * (record.words[0] + record.words[1] + record.words[2]))) return false;
  put_struct(d, entry, sizeof *entry);
  put_struct(d, &record, sizeof record);
  for (int i = 0; i < 3; i++)
    for (uint32_t at = 0; at < record.words[i]; at++) put(d, read_word(r, objects[i] + 8 * at));
  if (r->failed) d->at = start;
  return !r->failed;
}

// Writes a frame's entry. `native` is as in wire.PythonFrame.
static void send_frame(struct reader *r, uint64_t frame, uint64_t native) {
  const struct python_layout *l = &python_layout;
  struct python_frame entry = {.native = native, .slot = PY_CODE_SLOTS};
  uint64_t code = native == frame ? 0 : read_word(r, frame + l->code) & ~(uint64_t)PY_REFERENCE_TAG;
  if (code && read_word(r, code + PY_OBJECT_TYPE) == l->code_type) {
    uint64_t instruction = read_word(r, frame + l->instruction), id = identity(r, code);
    entry.offset = l->instructions ? instruction - code - l->instructions : 2 * instruction;
    entry.slot = (id >> 1) % PY_CODE_SLOTS;
    uint64_t *known = &r->draft->sampler->codes[entry.slot];
    entry.defines = *known != id;
    if (entry.defines) {
      if (define(r, &entry, code)) *known = id;
      return;
    }
  }
  if (has_room(r->draft, sizeof entry)) put_struct(r->draft, &entry, sizeof entry);
}

void send_python_frames(struct draft *d, struct extent own) {
  const struct python_layout *l = &python_layout;
  struct reader r = {.draft = d, .own = own};
  uint64_t start = d->at, *state = &d->sampler->python_state;
  if (!*state || !runs_here(&r, *state)) {
    r.failed = false; // The state that the thread had before may be gone.
    *state = find_state(&r);
  }
  uint64_t frame = *state ? innermost_frame(&r, *state) : 0, cframe = *state && l->cframe ? read_word(&r, *state + l->cframe) : 0;
  for (int i = 0; frame && i < PY_MAX_FRAMES && !r.failed && !d->record.head.flags; i++) {
    uint64_t native = 0;
    if (l->minor >= PY_ENTRY_FRAMES_MIN) {
      native = (uint8_t)part(&r, frame + l->entry) >= PY_ENTRY_OWNER ? frame : 0;
    } else if (cframe && (!l->entry || (uint8_t)part(&r, frame + l->entry))) {
      native = cframe;
      cframe = read_word(&r, cframe + l->cframe_previous);
    }
    send_frame(&r, frame, native);
    frame = read_word(&r, frame + l->previous);
  }
  d->record.python_bytes = d->at - start;
  d->record.python_failed = r.failed;
  if (r.failed) *state = 0;
}
