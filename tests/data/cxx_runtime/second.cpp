#include <Python.h>

#include <iostream>
#include <vector>

#include "engine.hpp"

static Second offered = {
    [] { return std::make_error_code(std::errc::no_such_file_or_directory); },
    [] { return std::pmr::get_default_resource(); },
    [] { (void)std::vector<int>().at(1); },
    [] { std::cout << "second"; },
};

static PyObject *offer(PyObject *, PyObject *) { return PyCapsule_New(&offered, nullptr, nullptr); }
static PyMethodDef methods[] = {{"offer", offer, METH_NOARGS, nullptr}, {}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "second", nullptr, 0, methods};
PyMODINIT_FUNC PyInit_second() { return PyModuleDef_Init(&definition); }
