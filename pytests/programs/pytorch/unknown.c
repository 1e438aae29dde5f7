// Passes for a libtorch_cpu.so whose objects are laid out in a way that wavetap does not know. With WITHOUT_HOOK it
// lacks a function too.
#include <stdlib.h>
#include <string.h>

#define FUNCTION(name, symbol) long name(void) __asm__(symbol); long name(void)

void construct(void *object) __asm__("_ZN2at14RecordFunctionC1ENS_11RecordScopeE");
void construct(void *object) { memset(object, 0xab, 600); }

FUNCTION(destroy, "_ZN2at14RecordFunctionD1Ev") { return 0; }
FUNCTION(add_local, "_ZN2at22addThreadLocalCallbackENS_22RecordFunctionCallbackE") { return 1; }
FUNCTION(remove_callback, "_ZN2at14removeCallbackEm") { return 0; }
FUNCTION(own_thread, "_ZN2at14RecordFunction15currentThreadIdEv") { return 1; }
FUNCTION(set_async, "_ZN2at14RecordFunction9_setAsyncEv") { return 0; }

// wavetap must not get as far as these.
FUNCTION(name, "_ZNK2at14RecordFunction4nameEv") { abort(); }
FUNCTION(before, "_ZN2at14RecordFunction6beforeEPKcl") { abort(); }
#ifndef WITHOUT_HOOK
FUNCTION(add_global, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE") { abort(); }
#endif
