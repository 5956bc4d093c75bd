/* The two steps of a repeated call from Python: finding its plan, and running it. Through cffi and in Python, they would
 * take longer than a small kernel does. This is a second module in a pack's extension. */
#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include "map.h"

/* ---- The key of a call */

enum { MAX_KEY = 512, MAX_DEPTH = 4 };

typedef struct { size_t length; char bytes[MAX_KEY]; } key_text;

static PyObject *shape_name, *dtype_name;

OW_INLINE bool put(key_text *key, char kind, const void *bytes, size_t count) {
  if (count >= MAX_KEY - key->length) return false;
  key->bytes[key->length++] = kind;
  memcpy(key->bytes + key->length, bytes, count);
  key->length += count;
  return true;
}

OW_INLINE bool put_integer(key_text *key, char kind, long long value) {
  const signed char small = (signed char)value;
  return small == value ? put(key, kind, &small, 1) : put(key, (char)(kind | 0x80), &value, sizeof value);
}

/* Whether it is a plain value, and has room. Values of different types have different keys, as 2 and 2.0 do. */
static bool put_value(key_text *key, PyObject *value, int depth) {
  if (value == Py_None || PyBool_Check(value)) return put(key, value == Py_None ? 'N' : value == Py_True ? 'T' : 'F', "", 0);
  if (PyLong_CheckExact(value)) {
    int overflow;
    const long long number = PyLong_AsLongLongAndOverflow(value, &overflow);
    return !overflow && put_integer(key, 'i', number);
  }
  if (PyFloat_CheckExact(value)) return put(key, 'f', &(double){PyFloat_AsDouble(value)}, sizeof(double));
  Py_ssize_t length;
  if (PyUnicode_CheckExact(value)) {
    const char *const text = PyUnicode_AsUTF8AndSize(value, &length);
    return text && put_integer(key, 's', length) && put(key, ':', text, (size_t)length);
  }
  const bool is_list = PyList_CheckExact(value);
  if (!depth || !(is_list || PyTuple_CheckExact(value))) return false;
  length = is_list ? PyList_Size(value) : PyTuple_Size(value);
  bool fits = put_integer(key, is_list ? '[' : '(', length);
  for (Py_ssize_t at = 0; fits && at < length; at++)
    fits = put_value(key, is_list ? PyList_GetItem(value, at) : PyTuple_GetItem(value, at), depth - 1);
  return fits;
}

/* The attributes and the shapes as bytes, and then each input's dtype or None. NULL if the call is not so plain. */
static PyObject *plain_key(PyObject *array_type, PyObject *inputs, PyObject *attributes) {
  key_text text;
  text.length = 0;
  if (!PyTuple_Check(inputs) || !put(&text, 0, "", 0) || !put_value(&text, attributes, MAX_DEPTH)) return NULL;
  const Py_ssize_t count = PyTuple_Size(inputs);
  PyObject *key = PyTuple_New(count + 1);
  for (Py_ssize_t at = 0; key && at < count; at++) {
    PyObject *const input = PyTuple_GetItem(inputs, at);
    PyObject *const shape = (PyObject *)Py_TYPE(input) == array_type ? PyObject_GetAttr(input, shape_name) : NULL;
    PyObject *const dtype = input == Py_None                       ? Py_NewRef(Py_None)
                            : shape && put_value(&text, shape, 1) ? PyObject_GetAttr(input, dtype_name)
                                                                   : NULL;
    Py_XDECREF(shape);
    if (!dtype || PyTuple_SetItem(key, at + 1, dtype)) Py_CLEAR(key);
  }
  PyObject *const bytes = key ? PyBytes_FromStringAndSize(text.bytes, (Py_ssize_t)text.length) : NULL;
  if (!bytes || PyTuple_SetItem(key, 0, bytes)) Py_CLEAR(key);
  return key;
}

/* signature((ndarray, otherwise), inputs, attributes). `otherwise` makes the key of a call that is not plain. */
static PyObject *signature(PyObject *module OW_UNUSED, PyObject *const *args, Py_ssize_t count OW_UNUSED) {
  PyObject *const key = plain_key(PyTuple_GetItem(args[0], 0), args[1], args[2]);
  if (key) return key;
  PyErr_Clear();
  return PyObject_CallFunctionObjArgs(PyTuple_GetItem(args[0], 1), args[1], args[2], NULL);
}

/* ---- A plan */

/* Its fields. READ says of each input whether the kernel reads it. LAYOUTS has each output's arguments of EMPTY, or None. */
enum { ENTRY, SLOTS, READ, LAYOUTS, EMPTY, RECOVER };

static PyObject *new_outputs(PyObject *layouts, PyObject *empty) {
  const Py_ssize_t count = PyTuple_Size(layouts);
  PyObject *outputs = PyTuple_New(count);
  for (Py_ssize_t at = 0; outputs && at < count; at++) {
    PyObject *const layout = PyTuple_GetItem(layouts, at);
    PyObject *const output = layout == Py_None ? Py_NewRef(Py_None) : PyObject_Call(empty, layout, NULL);
    if (!output || PyTuple_SetItem(outputs, at, output)) Py_CLEAR(outputs);
  }
  return outputs;
}

/* Holds each array's buffer meanwhile, so that none is resized. One that is not dense counts as misaligned. */
static int apply(const ow_entry *entry, const ow_slot *slots, PyObject *read, PyObject *inputs, PyObject *outputs) {
  Py_buffer views[entry->count + 1];
  void *data[entry->count + 1];
  int code = 0, held = 0;
  for (int at = 0, input = 0; at < entry->count && !code; at++) {
    PyObject *array = Py_None;
    if (at >= entry->arguments) array = PyTuple_GetItem(outputs, at - entry->arguments);
    else if (entry->parameters[at].kind == 't' && PyTuple_GetItem(read, input++) == Py_True) array = PyTuple_GetItem(inputs, input - 1);
    if (array == Py_None) data[at] = NULL;
    else if (array && !PyObject_GetBuffer(array, &views[held], PyBUF_SIMPLE)) data[at] = views[held++].buf;
    else code = OW_MISALIGNED;
  }
  if (code) {
    PyErr_Clear();
  } else {
    PyThreadState *const thread = PyEval_SaveThread();
    code = entry->apply(NULL, slots, data);
    PyEval_RestoreThread(thread);
  }
  while (held) PyBuffer_Release(&views[--held]);
  return code;
}

/* run(plan, inputs) gives the outputs, or else what RECOVER makes of the error's code and the inputs. */
static PyObject *run(PyObject *module OW_UNUSED, PyObject *const *args, Py_ssize_t count OW_UNUSED) {
  PyObject *const plan = args[0], *const inputs = args[1];
  PyObject *const outputs = new_outputs(PyTuple_GetItem(plan, LAYOUTS), PyTuple_GetItem(plan, EMPTY));
  if (!outputs) return NULL;
  const ow_entry *const entry = PyLong_AsVoidPtr(PyTuple_GetItem(plan, ENTRY));
  const int code = apply(entry, PyLong_AsVoidPtr(PyTuple_GetItem(plan, SLOTS)), PyTuple_GetItem(plan, READ), inputs, outputs);
  if (!code) return outputs;
  Py_DECREF(outputs);
  return PyObject_CallFunction(PyTuple_GetItem(plan, RECOVER), "iO", code, inputs);
}

static PyMethodDef functions[] = {
    {"signature", (PyCFunction)(void (*)(void))signature, METH_FASTCALL, NULL},
    {"run", (PyCFunction)(void (*)(void))run, METH_FASTCALL, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_calls", .m_methods = functions};

PyMODINIT_FUNC PyInit__calls(void);

PyMODINIT_FUNC PyInit__calls(void) {
  shape_name = PyUnicode_InternFromString("shape");
  dtype_name = PyUnicode_InternFromString("dtype");
  return shape_name && dtype_name ? PyModuleDef_Init(&definition) : NULL;
}
