// Finds the Python line that a thread is at, and releases the GIL for a thread that enters HIP.
//
// The line is read without the GIL, as faulthandler reads it: waiting for the GIL under HIP's locks could deadlock.
// A thread's frames cannot change while it is in this file. CPython has no interface for reading them that leaves
// reference counts alone, so the layout of each release is listed here. `make test-pythons` checks the list.
#include "thread.h"

#define SENT_LINES 4096

// Offsets, from CPython's pystate.h, code.h, unicodeobject.h and frameobject.h or pycore_frame.h.
static const struct layout {
  int minor;
  int frame;         // In PyThreadState: the innermost frame, or the _PyCFrame that holds it.
  int in_cframe;     // -1 if there is none.
  int code, previous, instruction; // In a frame.
  int filename;      // In PyCodeObject.
  int instructions;  // In PyCodeObject too; 0 if a frame holds the instruction's number, and not its address.
  int ascii, other;  // Where the characters of a str begin.
} layouts[] = {
    {10, 24, -1, 32, 24, 96, 104, 0, 48, 72},
    {11, 56, 8, 32, 48, 56, 112, 184, 48, 72},
    {12, 56, 0, 0, 8, 56, 112, 192, 40, 56},
    {13, 72, -1, 0, 8, 56, 112, 200, 40, 56},
    {14, 72, -1, 0, 8, 56, 112, 208, 40, 56},
    {15, 72, -1, 0, 8, 56, 112, 208, 40, 56},
};
enum { OBJECT_TYPE = 8, OBJECT_BYTES = 16, TYPE_BASIC_SIZE = 32 };
enum { STR_LENGTH = 16, STR_STATE = 32, STR_COMPACT = 1 << 5, STR_ASCII = 1 << 6 };

static struct {
  const struct layout *layout; // NULL if the process has no Python, or one that is not known.
  const void *code_type;
  int (*initialized)(void), (*line_at)(const void *code, int offset);
  void *(*own_state)(void), *(*running_state)(void), *(*release)(void);
  void (*reacquire)(void *state);
} python;

static uint64_t sent[SENT_LINES]; // A cache of the ids of lines that the collector has been sent.

static void *symbol(const char *name) { return real_dlsym(RTLD_DEFAULT, name); }

void python_find(void) {
  const char *(*version)(void) = symbol("Py_GetVersion");
  python.code_type = symbol("PyCode_Type");
  python.initialized = symbol("Py_IsInitialized");
  python.line_at = symbol("PyCode_Addr2Line");
  python.own_state = symbol("PyGILState_GetThisThreadState");
  python.running_state = symbol("PyThreadState_GetUnchecked") ?: symbol("_PyThreadState_UncheckedGet");
  python.release = symbol("PyEval_SaveThread");
  python.reacquire = symbol("PyEval_RestoreThread");
  // Builds without the GIL, and older ones that trace references, have larger objects.
  const void *object = symbol("PyBaseObject_Type");
  bool usual = object && FIELD(int64_t, object, TYPE_BASIC_SIZE) == OBJECT_BYTES;
  int minor = 0;
  if (version && usual) sscanf(version(), "3.%d", &minor);
  for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
    if (layouts[i].minor == minor) python.layout = &layouts[i];
  dlerror(); // The program must not see these searches' errors as its own.
}

// Writes a note if lines were asked for, and this Python's frames cannot be read.
void python_check(void) {
  if (settings.traced & TRACE_LINES && python.code_type && !python.layout)
    emit_note(0, "`source` is null: wavetap reads the lines of CPython 3.10 to 3.15, in builds with the GIL");
}

void python_forget_lines(void) { memset(sent, 0, sizeof sent); }

// Returns a code object's file name in UTF-8, which may be in the buffer.
static const char *file_of(const void *code, char buffer[PATH_MAX]) {
  const char *name = FIELD(const char *, code, python.layout->filename);
  uint32_t state = FIELD(uint32_t, name, STR_STATE), width = state >> 2 & 7;
  if (!(state & STR_COMPACT)) return "?"; // An instance of a subclass of str.
  if (state & STR_ASCII) return name + python.layout->ascii;
  char *end = buffer;
  for (int64_t i = 0; i < FIELD(int64_t, name, STR_LENGTH) && end < buffer + PATH_MAX - 5; i++) {
    uint32_t c = 0;
    memcpy(&c, name + python.layout->other + i * width, width);
    int more = (c > 0x7f) + (c > 0x7ff) + (c > 0xffff);
    *end++ = more ? 0xff80 >> more | c >> 6 * more : c;
    for (int shift = 6 * (more - 1); shift >= 0; shift -= 6) *end++ = 0x80 | (c >> shift & 0x3f);
  }
  *end = 0;
  return buffer;
}

// Whether the file belongs to the standard library or to an installed package, or torch.compile has written it.
static bool installed(const char *file) {
  return strstr(file, "/site-packages/") || strstr(file, "/lib/python3") || strstr(file, "/lib64/python3") ||
         !strncmp(file, "<frozen ", 8) || !strcmp(file, "<shim>") || strstr(file, "/torchinductor_") ||
         !strncmp(file, "<eval_with_key>", 15);
}

// Returns a frame's code object, or NULL if the frame only marks an entry into the interpreter. Since 3.14 the
// pointer has a tag in its low bits.
static const void *code_of(const void *frame) {
  const void *code = (const void *)(FIELD(uintptr_t, frame, python.layout->code) & ~(uintptr_t)3);
  return code && FIELD(const void *, code, OBJECT_TYPE) == python.code_type ? code : NULL;
}

// Returns the thread's innermost frame, or NULL outside Python code.
static const void *running_frame(void) {
  const struct layout *l = python.layout;
  const void *state = l && python.initialized() ? python.own_state() : NULL;
  const void *frame = state ? FIELD(const void *, state, l->frame) : NULL;
  return frame && l->in_cframe >= 0 ? FIELD(const void *, frame, l->in_cframe) : frame;
}

// Returns a number that stays the same while the thread's Python code does not move on. It costs less than python_line.
uint64_t python_place(void) {
  const void *frame = running_frame();
  return frame ? (uintptr_t)frame ^ (uint64_t)FIELD(uint32_t, frame, python.layout->instruction) << 32 : 0;
}

// Returns the innermost frame of the user's own code, or if there is none the innermost of all.
static const void *users_frame(char buffer[PATH_MAX]) {
  const void *innermost = NULL;
  for (const void *frame = running_frame(); frame; frame = FIELD(const void *, frame, python.layout->previous)) {
    const void *code = code_of(frame);
    if (code && !installed(file_of(code, buffer))) return frame;
    if (code && !innermost) innermost = frame;
  }
  return innermost;
}

// Returns the file of the thread's line, which may be in the buffer. Outside Python code it returns NULL.
const char *python_file(char buffer[PATH_MAX], int64_t *line) {
  const struct layout *l = python.layout;
  const void *frame = users_frame(buffer);
  if (!frame) return NULL;
  const char *code = code_of(frame);
  int offset = l->instructions ? FIELD(const char *, frame, l->instruction) - (code + l->instructions)
                               : 2 * FIELD(int, frame, l->instruction);
  *line = python.line_at(code, offset);
  return file_of(code, buffer);
}

// Returns the id of the thread's line, and sends the collector its definition. Outside Python code it returns 0.
uint64_t python_line(void) {
  char buffer[PATH_MAX];
  struct line record = {HEAD(KIND_LINE, line), 0xcbf29ce484222325, 0};
  const char *file = python_file(buffer, &record.number);
  if (!file) return 0;
  const char *end = file;
  for (; *end; end++) record.id = (record.id ^ (uint8_t)*end) * 0x100000001b3; // FNV-1a
  record.id += record.number;
  uint64_t *slot = &sent[record.id % SENT_LINES];
  if (LOAD(*slot) != record.id && emit_shared(ROLE_DEFINITIONS, &record.head, file, end - file)) STORE(*slot, record.id);
  return record.id;
}

// Releases the GIL if the thread holds it, and returns the state for python_reacquire. Otherwise it returns NULL.
void *python_release(void) {
  void *state = python.own_state();
  return state && state == python.running_state() ? python.release() : NULL;
}

void python_reacquire(void *state) { python.reacquire(state); }
