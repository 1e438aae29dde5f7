// A library whose function, NAME, uses CPU time. So does its constructor.
#include "spin.h"

__attribute__((constructor)) void prepare(void) {
  spin(40);
  STAY();
}

void NAME(void) {
  spin(40);
  STAY();
}
