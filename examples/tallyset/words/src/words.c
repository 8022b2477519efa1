#include "tallyset.h"

static int is_visible(int character) { return character > ' '; }

static PyObject *words(PyObject *module, PyObject *text) {
    const TallysetApi *core = PyCapsule_Import(TALLYSET_API, 0);
    const char *bytes = core ? PyUnicode_AsUTF8(text) : NULL;
    return bytes ? PyLong_FromSsize_t(core->runs(bytes, is_visible)) : NULL;
}

static PyMethodDef methods[] = {{"words", words, METH_O, "Counts the words."}, {NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_words", NULL, 0, methods};

PyMODINIT_FUNC PyInit__words(void) { return PyModuleDef_Init(&definition); }
