// libc's ways to start a program. Each gives the program wavetap's variables, or notes why it will not be recorded.
#include "probe.h"

#include <spawn.h>
#include <stdarg.h>

#define ARGUMENT_BYTES (128 << 10) // MAX_ARG_STRLEN

int execveat(int directory, const char *path, char *const *argv, char *const *env, int flags); // Since glibc 2.34.

// The real functions are looked up early, since a vfork child may not call the dynamic linker.
#define EVERY_REAL(X) X(execve) X(execvpe) X(fexecve) X(posix_spawn) X(posix_spawnp) X(system) X(popen)
#define DECLARE(name) static __typeof__(&name) real_##name;
#define FIND(name) real_##name = (__typeof__(&name))real_dlsym(RTLD_NEXT, #name);
EVERY_REAL(DECLARE)
static const char *probe_path;

CONSTRUCTOR static void find_starters(void) {
  Dl_info probe;
  EVERY_REAL(FIND)
  // Before glibc 2.36, dlsym gives the versions of 2.2.5, which take any file for a script.
  real_posix_spawn = dlvsym(RTLD_NEXT, "posix_spawn", "GLIBC_2.15");
  real_posix_spawnp = dlvsym(RTLD_NEXT, "posix_spawnp", "GLIBC_2.15");
  STORE(probe_path, dladdr(&probe_path, &probe) ? probe.dli_fname : "");
}

// Returns how much memory it takes to complete the new program's environment, or 0 to leave the environment alone.
static size_t prepare(char *const *env) {
  if (!LOAD(probe_path)) find_starters(); // Another library's constructor got here first.
  if (!(configure_process() || standing_by) || !environment_is_ours(env)) return 0;
  if (raw_syscall(SYS_access, (long)probe_path, R_OK)) {
    note_unrecorded(UNRECORDED_NO_PROBE);
    return 0;
  }
  if (!standing_by) check_child_can_record();
  return environment_bytes_needed(env);
}

// The environment with wavetap's variables. It is on the stack, so it lasts until the calling function returns.
#define COMPLETED(env)                                        \
  ({                                                          \
    size_t bytes = prepare(env);                              \
    void *memory = alloca(bytes);                             \
    bytes ? environment_complete(env, memory) : (char **)env; \
  })

static int own_execve(const char *path, char *const *argv, char *const *given) {
  char **env = COMPLETED(given);
  return real_execve(path, argv, env);
}

static int own_execvpe(const char *file, char *const *argv, char *const *given) {
  char **env = COMPLETED(given);
  return real_execvpe(file, argv, env);
}

EXPORT int execve(const char *path, char *const *argv, char *const *env) { return own_execve(path, argv, env); }
EXPORT int execvpe(const char *file, char *const *argv, char *const *env) { return own_execvpe(file, argv, env); }
EXPORT int execv(const char *path, char *const *argv) { return own_execve(path, argv, environ); }
EXPORT int execvp(const char *file, char *const *argv) { return own_execvpe(file, argv, environ); }

EXPORT int fexecve(int fd, char *const *argv, char *const *given) {
  char **env = COMPLETED(given);
  return real_fexecve(fd, argv, env);
}

EXPORT int execveat(int directory, const char *path, char *const *argv, char *const *given, int flags) {
  char **env = COMPLETED(given);
  return syscall(SYS_execveat, directory, path, argv, env, flags);
}

#define SPAWN(name)                                                                          \
  EXPORT int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,   \
                  const posix_spawnattr_t *options, char *const argv[], char *const given[]) { \
    char **env = COMPLETED(given);                                                           \
    return real_##name(pid, path, actions, options, argv, env);                              \
  }
SPAWN(posix_spawn)
SPAWN(posix_spawnp)

static int exec_list(__typeof__(&execve) exec, const char *path, const char *first, va_list rest, bool has_env) {
  va_list counted;
  size_t count = 1;
  va_copy(counted, rest);
  while (va_arg(counted, char *)) count++;
  va_end(counted);
  char *argv[count + 1];
  for (size_t i = 0; i <= count; i++) argv[i] = i ? va_arg(rest, char *) : (char *)first;
  return exec(path, argv, has_env ? va_arg(rest, char **) : environ);
}

#define LISTED(name, exec, has_env)                           \
  EXPORT int name(const char *path, const char *first, ...) { \
    va_list rest;                                             \
    va_start(rest, first);                                    \
    int result = exec_list(exec, path, first, rest, has_env); \
    va_end(rest);                                             \
    return result;                                            \
  }
LISTED(execl, own_execve, false)
LISTED(execlp, own_execvpe, false)
LISTED(execle, own_execve, true)

static void quote(FILE *script, const char *before, const char *word, const char *after) {
  fprintf(script, "%s '", before);
  for (; *word; word++)
    if (*word == '\'') fputs("'\\''", script);
    else fputc(*word, script);
  fprintf(script, "'%s", after);
}

// system and popen take no environment, so their shell gets a script that exports the variables and execs a new shell.
// Returns that script, or NULL if the command is to run as it is.
static char *script_for(const char *command) {
  char *const *given = environ, **env = COMPLETED(given), *text = NULL;
  size_t size = 0;
  FILE *script = env != given && command ? open_memstream(&text, &size) : NULL;
  if (!script) return NULL;
  for (; *env; env++) {
    const char *was = given && *given ? *given++ : NULL;
    if (*env != was) quote(script, "export", *env, "; ");
  }
  quote(script, "exec /bin/sh -c --", command, " sh");
  bool written = !fclose(script);
  if (written && size < ARGUMENT_BYTES) return text;
  note_unrecorded(UNRECORDED_LONG_COMMAND);
  free(text);
  return NULL;
}

EXPORT int system(const char *command) {
  char *script = script_for(command);
  int status = real_system(script ? script : command);
  free(script);
  return status;
}

EXPORT FILE *popen(const char *command, const char *mode) {
  char *script = script_for(command);
  FILE *pipe = real_popen(script ? script : command, mode);
  free(script);
  return pipe;
}
