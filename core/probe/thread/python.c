// Finds the Python line that a thread is at, and releases the GIL for a thread that enters HIP.
//
// The line is read without the GIL, as faulthandler reads it: waiting for the GIL under HIP's locks could deadlock.
// A thread's frames cannot change while it is in this file. CPython has no interface for reading them that leaves
// reference counts alone, so the layout of each release is listed here. `make test-pythons` checks the list.
#include "thread.h"

#define SENT_LINES 4096

// Offsets, from CPython's pystate.h, pycore_interp.h, code.h, unicodeobject.h and frameobject.h or pycore_frame.h.
// Here `interpreters` is an offset in _PyRuntime. From 3.13, that and the next two are read from _Py_DebugOffsets.
static const struct python_layout layouts[] = {
    // runtime, minor, interpreter, thread, _PyCFrame, frame, code object, str
    {32, 0, 10, /**/ 0, 8,  /**/ 176, 24, 48, /**/ 0, 8,  /**/ 32, 24, 96, 0,  /**/ 104, 112, 40, 120, 0, 0,    /**/ 48, 72},
    {40, 0, 11, /**/ 0, 16, /**/ 152, 0, 56,  /**/ 8, 16, /**/ 32, 48, 56, 68, /**/ 112, 128, 72, 136, 0, 184,  /**/ 48, 72},
    {40, 0, 12, /**/ 0, 72, /**/ 136, 0, 56,  /**/ 0, 8,  /**/ 0, 8, 56, 70,   /**/ 112, 128, 68, 136, 92, 192, /**/ 40, 56},
    {0, 0, 13,  /**/ 0, 0,  /**/ 152, 72, 0,  /**/ 0, 0,  /**/ 0, 8, 56, 70,   /**/ 112, 128, 68, 136, 92, 200, /**/ 40, 56},
    {0, 0, 14,  /**/ 0, 0,  /**/ 152, 72, 0,  /**/ 0, 0,  /**/ 0, 8, 56, 74,   /**/ 112, 128, 68, 136, 92, 208, /**/ 40, 56},
    {0, 0, 15,  /**/ 0, 0,  /**/ 176, 72, 0,  /**/ 0, 0,  /**/ 0, 8, 56, 74,   /**/ 112, 128, 68, 136, 92, 208, /**/ 40, 56},
};
enum { OBJECT_BYTES = 16, TYPE_BASIC_SIZE = 32 };
enum { DEBUG_INTERPRETERS = 40, DEBUG_NEXT_INTERPRETER = 64, DEBUG_FIRST_THREAD = 72 };

struct python_layout python_layout;

static struct {
  const void *code_type;
  int (*initialized)(void), (*line_at)(const void *code, int offset);
  void *(*own_state)(void), *(*running_state)(void), *(*release)(void);
  void (*reacquire)(void *state);
} python;

static uint64_t sent[SENT_LINES]; // A cache of the ids of lines that the collector has been sent.

static void *symbol(const char *name) { return real_dlsym(RTLD_DEFAULT, name); }

static struct python_layout located(struct python_layout l, const char *runtime) {
  if (!l.interpreters) {
    l.interpreters = FIELD(uint64_t, runtime, DEBUG_INTERPRETERS);
    l.next_interpreter = FIELD(uint64_t, runtime, DEBUG_NEXT_INTERPRETER);
    l.first_thread = FIELD(uint64_t, runtime, DEBUG_FIRST_THREAD);
  }
  l.interpreters += (uintptr_t)runtime;
  l.code_type = (uintptr_t)python.code_type;
  return l;
}

void python_find(void) {
  const char *(*version)(void) = symbol("Py_GetVersion");
  const char *runtime = symbol("_PyRuntime");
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
  if (version && usual && runtime) sscanf(version(), "3.%d", &minor);
  for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
    if (layouts[i].minor == minor) python_layout = located(layouts[i], runtime);
  dlerror(); // The program must not see these searches' errors as its own.
}

// Writes a note that something is missing, if the process has a Python whose frames cannot be read.
void python_check(bool sampled) {
#define KNOWN ": wavetap reads the lines of CPython 3.10 to 3.15, in builds with the GIL"
  if ((sampled || settings.traced & TRACE_LINES) && python.code_type && !python_layout.minor)
    emit_note(0, sampled ? "samples lack Python's frames" KNOWN : "`source` is null" KNOWN);
}

void python_forget_lines(void) { memset(sent, 0, sizeof sent); }

// Returns a code object's file name in UTF-8, which may be in the buffer.
static const char *file_of(const void *code, char buffer[PATH_MAX]) {
  const char *name = FIELD(const char *, code, python_layout.filename);
  uint32_t state = FIELD(uint32_t, name, PY_STR_STATE), width = state >> 2 & 7;
  if (!(state & PY_STR_COMPACT)) return "?"; // An instance of a subclass of str.
  if (state & PY_STR_ASCII) return name + python_layout.ascii;
  char *end = buffer;
  for (int64_t i = 0; i < FIELD(int64_t, name, PY_OBJECT_LENGTH) && end < buffer + PATH_MAX - 5; i++) {
    uint32_t c = 0;
    memcpy(&c, name + python_layout.wide + i * width, width);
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
  const void *code = (const void *)(FIELD(uintptr_t, frame, python_layout.code) & ~(uintptr_t)PY_REFERENCE_TAG);
  return code && FIELD(const void *, code, PY_OBJECT_TYPE) == python.code_type ? code : NULL;
}

// Returns the thread's innermost frame, or NULL outside Python code.
static const void *running_frame(void) {
  const struct python_layout *l = &python_layout;
  const void *state = l->minor && python.initialized() ? python.own_state() : NULL;
  const void *frame = state ? FIELD(const void *, state, l->frame ?: l->cframe) : NULL;
  return frame && !l->frame ? FIELD(const void *, frame, l->cframe_frame) : frame;
}

// Returns a number that stays the same while the thread's Python code does not move on. It costs less than python_line.
uint64_t python_place(void) {
  const void *frame = running_frame();
  return frame ? (uintptr_t)frame ^ (uint64_t)FIELD(uint32_t, frame, python_layout.instruction) << 32 : 0;
}

// Returns the innermost frame of the user's own code, or if there is none the innermost of all.
static const void *users_frame(char buffer[PATH_MAX]) {
  const void *innermost = NULL;
  for (const void *frame = running_frame(); frame; frame = FIELD(const void *, frame, python_layout.previous)) {
    const void *code = code_of(frame);
    if (code && !installed(file_of(code, buffer))) return frame;
    if (code && !innermost) innermost = frame;
  }
  return innermost;
}

// Returns the file of the thread's line, which may be in the buffer. Outside Python code it returns NULL.
const char *python_file(char buffer[PATH_MAX], int64_t *line) {
  const struct python_layout *l = &python_layout;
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
