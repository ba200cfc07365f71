/*
 * Passing the library's requests for credentials to headrace._credentials. The context is a
 * keychain's number, and no reference, since a call may outlast its options and the interpreter.
 */
#include "map.h"

#include <stdio.h>

static enum hr_status fail(struct hr_error *error, enum hr_status status, const char *message)
{
    (void)snprintf(error->message, sizeof error->message, "%s", message);
    return status;
}

/* answer is None, an Answer or a Failure. */
static enum hr_status take_answer(PyObject *answer, struct hr_credentials_reply *reply,
                                  struct hr_error *error)
{
    if (answer == Py_None)
        return HR_END;
    const char *message;
    int may_pass;
    if (answer && PyTuple_Size(answer) == 2 && PyArg_ParseTuple(answer, "sp", &message, &may_pass))
        return fail(error, may_pass ? HR_IO : HR_INVALID, message);
    struct hr_credentials given = {.size = sizeof given};
    long long expiry;
    if (PyErr_Occurred() ||
        !PyArg_ParseTuple(answer, "szLzzz", &given.source, &given.token, &expiry, &given.key_id,
                          &given.secret, &given.project)) {
        PyErr_Clear();
        return fail(error, HR_INVALID, "they are not text, or asking for them was interrupted");
    }
    given.expiry = expiry;
    return hr_credentials_put(reply, &given, error);
}

static enum hr_status ask(void *context, const struct hr_credentials_info *info,
                          struct hr_credentials_reply *reply, struct hr_error *error)
{
    struct interpreter_visit visit;
    if (!enter_interpreter(&visit))
        return fail(error, HR_INVALID, "the interpreter is exiting");
    PyObject *module = PyImport_ImportModule("headrace._credentials");
    PyObject *answer =
        module ? PyObject_CallMethod(module, "answer", "NsNNN", PyLong_FromVoidPtr(context),
                                     info->scheme, text_object(info->origin),
                                     PyBool_FromLong(info->needs_sdk != NULL),
                                     PyBool_FromLong(info->was_refused))
               : NULL;
    enum hr_status status = take_answer(answer, reply, error);
    Py_XDECREF(answer);
    Py_XDECREF(module);
    leave_interpreter(&visit);
    return status;
}

/* An empty keychain only brings in the SDKs, so most requests do not need the GIL. */
static enum hr_status ask_for_sdk(void *context, const struct hr_credentials_info *info,
                                  struct hr_credentials_reply *reply, struct hr_error *error)
{
    return info->needs_sdk ? ask(context, info, reply, error) : HR_END;
}

bool set_keychain(struct hr_options *options, PyObject *keychain)
{
    PyObject *number = PyObject_GetAttrString(keychain, "number");
    void *context = number ? PyLong_AsVoidPtr(number) : NULL;
    Py_XDECREF(number);
    int has_any = PyErr_Occurred() ? -1 : PyObject_IsTrue(keychain);
    if (has_any < 0)
        return false;
    struct hr_error error;
    if (hr_options_set_credentials(options, has_any ? ask : ask_for_sdk, NULL, context, &error) ==
        HR_OK)
        return true;
    raise_error(&error);
    return false;
}
