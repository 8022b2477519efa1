// Since gcc 13, <iostream> leaves it to the library to set up std::cout, and asks for this symbol
// to prove that it will. An older library waits to be asked.
#include <ios>

namespace std {
void ios_base_library_init() {}
}

static std::ios_base::Init streams __attribute__((init_priority(101)));
