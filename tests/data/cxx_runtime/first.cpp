#include <Python.h>

#include <filesystem>
#include <iostream>
#include <sstream>

#include "engine.hpp"

template <class Error, class Action, class Check>
static bool throws(Action action, Check check) {
  try {
    action();
  } catch (const Error &error) {
    return check(error);
  } catch (...) {
  }
  return false;
}

static const auto any = [](const auto &) { return true; };

static std::string printed(void (*print)()) {
  std::stringstream text;
  auto *before = std::cout.rdbuf(text.rdbuf());
  print();
  std::cout.rdbuf(before);
  return text.str();
}

static std::string with_own_facet() {
  struct Grouped : std::numpunct<char> {
    char do_thousands_sep() const override { return '_'; }
    std::string do_grouping() const override { return "\3"; }
  };
  auto before = std::locale::global(std::locale(std::locale::classic(), new Grouped));
  auto text = in_global_locale(1234567);
  std::locale::global(before);
  return text;
}

static int seen_while_unwinding() {
  struct Watcher {
    int &seen;
    ~Watcher() { seen = exceptions_in_flight(); }
  };
  int seen = -1;
  throws<Stalled>([&] { Watcher watcher{seen}; stall(); }, any);
  return seen;
}

static bool shares_default_resource(const Second &second) {
  auto *before = std::pmr::set_default_resource(std::pmr::null_memory_resource());
  bool is_shared = second.default_resource() == std::pmr::null_memory_resource();
  std::pmr::set_default_resource(before);
  return is_shared;
}

static PyObject *probe(PyObject *, PyObject *capsule) {
  const auto &second = *static_cast<Second *>(PyCapsule_GetPointer(capsule, nullptr));
  const auto absent = std::errc::no_such_file_or_directory;
  const std::pair<const char *, bool> results[] = {
      {"streams", printed(print_solved) == "solved" && printed(second.print) == "second"},
      {"locales", with_own_facet() == "1_234_567" && in_global_locale(1234) == "1234"},
      {"regex", is_word("Wheel") && !is_word("wheel 2")},
      {"futures", answer_later(false).get() == 42 &&
                      throws<Stalled>([] { answer_later(true).get(); }, any)},
      {"future errors", throws<std::future_error>([] { broken_promise().get(); }, [](auto &error) {
         return error.code() == std::future_errc::broken_promise;
       })},
      {"filesystem", throws<std::filesystem::filesystem_error>([] { measure("/no/such"); }, [&](auto &error) {
         return error.code() == absent && error.path1() == "/no/such" && !error.code().message().empty();
       })},
      {"stream failures", throws<std::ios_base::failure>([] { open_strictly("/no/such"); }, any)},
      {"error codes", second.missing_file() == absent &&
                          second.missing_file().category() == std::generic_category()},
      {"exceptions", throws<std::runtime_error>(stall, [](auto &error) {
         return error.what() == std::string("stalled");
       }) && throws<std::out_of_range>(second.overflow, any)},
      // The oldest runtimes lose count when a future throws, so only the difference is sure.
      {"exceptions in flight", seen_while_unwinding() == std::uncaught_exceptions() + 1},
      {"memory resources", shares_default_resource(second)},
  };
  PyObject *found = PyDict_New();
  for (auto [name, holds] : results) PyDict_SetItemString(found, name, holds ? Py_True : Py_False);
  return found;
}

static PyMethodDef methods[] = {{"probe", probe, METH_O, nullptr}, {}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "first", nullptr, 0, methods};
PyMODINIT_FUNC PyInit_first() { return PyModuleDef_Init(&definition); }
