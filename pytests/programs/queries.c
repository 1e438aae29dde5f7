// Runs its argument through SQLite, and prints the rows.
#include <sqlite3.h>

#include "check.h"

static int print_row(void *unused, int count, char **values, char **names) {
  (void)unused, (void)names;
  for (int i = 0; i < count; i++) printf("%s%c", values[i] ? values[i] : "null", i + 1 < count ? '|' : '\n');
  return 0;
}

int main(int argc, char **argv) {
  sqlite3 *database;
  OK(sqlite3_open(":memory:", &database));
  for (int i = 1; i < argc; i++)
    if (sqlite3_exec(database, argv[i], print_row, NULL, NULL)) puts(sqlite3_errmsg(database));
  return sqlite3_close(database);
}
