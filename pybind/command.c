// The `wavetap` that pip puts on PATH. It becomes the Go program, which is inside the package.
//
// A script would cost every profiled program the start of Python, and Go would replace the signal actions
// that the program must inherit. But only Python draws, and only it knows every layout of an installation.
#define _GNU_SOURCE
#include <glob.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// From the directory of the commands, as venv, conda, Debian and `pip install --user` lay them out.
#define PROGRAM "../lib/python3.??/*-packages/wavetap/_native/wavetap"
#define IN_PYTHON "wavetap-python" // pip's script for `python -m wavetap`.

int main(int argc, char **argv) {
  char path[PATH_MAX + sizeof PROGRAM] = "";
  if (readlink("/proc/self/exe", path, PATH_MAX) < 0) return perror("wavetap needs /proc"), 1;
  char *name = strrchr(path, '/') + 1;
  bool direct = (argc < 2 || strcmp(argv[1], "view")) && !strpbrk(path, "*?[\\");
  strcpy(name, PROGRAM);
  glob_t found;
  if (direct && !glob(path, 0, NULL, &found) && found.gl_pathc == 1) execv(found.gl_pathv[0], argv);
  strcpy(name, IN_PYTHON);
  execv(path, argv);
  fprintf(stderr, "wavetap: cannot start %s: %m; install wavetap again\n", path);
  return 1;
}
