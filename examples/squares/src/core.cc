#include <Python.h>

#include <stdexcept>
#include <vector>

#include "table.h"

extern "C" int square_on_gpu(int n);

static PyObject *square(PyObject *, PyObject *argument) {
  long n = PyLong_AsLong(argument);
  if (PyErr_Occurred()) return nullptr;
  try {
    int found = std::vector<int>(std::begin(SQUARES), std::end(SQUARES)).at(n);
    int computed = square_on_gpu(n);
    return PyLong_FromLong(computed < 0 ? found : computed);
  } catch (const std::out_of_range &) {
    return PyErr_Format(PyExc_ValueError, "%ld is not in the table", n);
  }
}

static PyObject *has_cuda(PyObject *, PyObject *) { return PyBool_FromLong(square_on_gpu(0) != -2); }

static PyMethodDef methods[] = {
    {"square", square, METH_O, nullptr},
    {"has_cuda", has_cuda, METH_NOARGS, "Whether this wheel was built with CUDA."},
    {},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_core", nullptr, 0, methods};

PyMODINIT_FUNC PyInit__core() { return PyModuleDef_Init(&definition); }
