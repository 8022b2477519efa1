// Stands before one GROUP of the runtime's FUNCTIONS, which keep state and which the oldest systems
// lack. Calls go to the system's where it has them, and else to the copy in the first binary that
// asked. Each function takes at most three pointers. The copies' names start with w in place of _.
#include <dlfcn.h>

using Function = void *(*)(void *, void *, void *);

#define X(n, name) extern "C" void *w##name(void *, void *, void *);
FUNCTIONS
#undef X

namespace wheelyard {
// The loader keeps one of each inline variable for the whole process.
__attribute__((visibility("default"))) inline const Function *GROUP = nullptr;
}

static const Function *choose() {
#define X(n, name) w##name,
  static const Function own[] = {FUNCTIONS};
#undef X
  static Function system[sizeof own / sizeof *own];
  void *library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD);
#define X(n, name) && (system[n] = reinterpret_cast<Function>(dlsym(library, "_" #name)))
  if (library FUNCTIONS) return system;
#undef X
  dlerror();
  const Function *first = nullptr;
  bool is_first = __atomic_compare_exchange_n(&wheelyard::GROUP, &first, +own, false,
                                              __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
  return is_first ? own : first;
}

static const Function *chosen() {
  static const Function *const functions = choose();
  return functions;
}

#define X(n, name) \
  extern "C" void *_##name(void *a, void *b, void *c) { return chosen()[n](a, b, c); }
FUNCTIONS
