#include <future>
#include <iosfwd>
#include <memory_resource>
#include <stdexcept>
#include <string>
#include <system_error>

#pragma GCC visibility push(default)
struct Stalled : std::runtime_error {
  using std::runtime_error::runtime_error;
};

void print_solved();
std::string in_global_locale(long number);
bool is_word(const std::string &text);
std::future<int> answer_later(bool fails);
std::future<int> broken_promise();
void measure(const std::string &path);
void open_strictly(const std::string &path);
void stall();
int exceptions_in_flight();
#pragma GCC visibility pop

// What the second module, which is linked to neither of the others, offers the first.
struct Second {
  std::error_code (*missing_file)();
  std::pmr::memory_resource *(*default_resource)();
  void (*overflow)();
  void (*print)();
};
