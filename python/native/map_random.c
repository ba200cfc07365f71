/*
 * A bit generator for numpy.random.Generator that touches the record's stream only when it is used.
 * It takes one seed from there and goes on by itself, so it is safe to keep after the call.
 */
#include "map.h"

/* NumPy's bitgen_t, which is part of its public C API. */
struct bit_generator {
    void *state;
    uint64_t (*next_uint64)(void *state);
    uint32_t (*next_uint32)(void *state);
    double (*next_double)(void *state);
    uint64_t (*next_raw)(void *state);
};

/* NumPy draws without the GIL, but under the lock. */
struct random {
    PyObject base;
    PyObject *lock;
    struct bit_generator functions;
    struct hr_random *stream; /* NULL once the seed has been drawn. */
    uint64_t state;
};

/* SplitMix64. Saved positions depend on these numbers, so they must never change. */
static uint64_t next_uint64(void *opaque)
{
    struct random *self = opaque;
    if (self->stream)
        self->state = hr_random_integer(self->stream, 0);
    self->stream = NULL;
    uint64_t bits = self->state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

static uint32_t next_uint32(void *opaque)
{
    return (uint32_t)(next_uint64(opaque) >> 32);
}

static double next_double(void *opaque)
{
    return (double)(next_uint64(opaque) >> 11) * 0x1p-53;
}

PyObject *random_object(PyObject *lock)
{
    struct random *self = (struct random *)PyType_GenericAlloc(native.random_type, 0);
    if (!self)
        return NULL;
    self->lock = Py_NewRef(lock);
    self->functions =
        (struct bit_generator){self, next_uint64, next_uint32, next_double, next_uint64};
    return &self->base;
}

void lend_stream(PyObject *random, struct hr_random *stream)
{
    ((struct random *)random)->stream = stream;
}

static void random_dealloc(struct random *self)
{
    Py_XDECREF(self->lock);
    free_object(&self->base);
}

/* A Generator keeps its bit generator alive, and with it what the capsule points to. */
static PyObject *get_capsule(PyObject *self, void *Py_UNUSED(closure))
{
    return PyCapsule_New(&((struct random *)self)->functions, "BitGenerator", NULL);
}

static PyObject *get_lock(PyObject *self, void *Py_UNUSED(closure))
{
    return Py_NewRef(((struct random *)self)->lock);
}

static PyGetSetDef attributes[] = {
    {"capsule", get_capsule, NULL, NULL, NULL},
    {"lock", get_lock, NULL, NULL, NULL},
    {0},
};

PyType_Spec random_spec = {
    .name = "headrace._native.RecordBits",
    .basicsize = sizeof(struct random),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = (PyType_Slot[]){{Py_tp_dealloc, random_dealloc}, {Py_tp_getset, attributes}, {0}},
};
