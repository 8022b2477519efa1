#include <Python.h>

#include <charconv>

#include "parser.hpp"

static long parse(const std::string &word) {
  long number = 0;
  const char *end = word.data() + word.size();
  auto [stop, error] = std::from_chars(word.data(), end, number);
  if (error != std::errc() || stop != end) throw NotANumber("not a number: " + word);
  return number;
}

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "tally._parse"};

PyMODINIT_FUNC PyInit__parse() {
  PyObject *module = PyModule_Create(&definition);
  PyObject *capsule = PyCapsule_New(reinterpret_cast<void *>(parse), "parser", nullptr);
  if (module && PyModule_AddObjectRef(module, "parser", capsule) < 0) Py_CLEAR(module);
  Py_XDECREF(capsule);
  return module;
}
