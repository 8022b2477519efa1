// _parse exports this through a capsule and _total calls it, so what it throws crosses from one
// shared object to another.
#pragma once
#include <stdexcept>
#include <string>

struct NotANumber : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

using Parser = long (*)(const std::string &);
