/* The library's statistics and reports, as dicts with the same field names. */
#include "native.h"

#include <math.h>

struct field {
    const char *name;
    size_t offset;
    enum { FIELD_NUMBER, FIELD_REAL, FIELD_TEXT, FIELD_FLAG } kind;
};

/* clang-format off */
#define NUMBER(type, name) {#name, offsetof(struct type, name), FIELD_NUMBER}
#define REAL(type, name) {#name, offsetof(struct type, name), FIELD_REAL}
#define TEXT(type, name) {#name, offsetof(struct type, name), FIELD_TEXT}
#define FLAG(type, name) {#name, offsetof(struct type, name), FIELD_FLAG}

static const struct field stats_fields[] = {
    NUMBER(hr_stats, batches),
    NUMBER(hr_stats, records),
    NUMBER(hr_stats, records_skipped),
    NUMBER(hr_stats, records_dropped),
    NUMBER(hr_stats, records_filtered),
    NUMBER(hr_stats, tokens),
    NUMBER(hr_stats, tokens_truncated),
    NUMBER(hr_stats, tokens_left_out),
    NUMBER(hr_stats, epoch),
    NUMBER(hr_stats, shards),
    NUMBER(hr_stats, shard_bytes),
    NUMBER(hr_stats, reads),
    NUMBER(hr_stats, read_bytes),
    NUMBER(hr_stats, direct_bytes),
    NUMBER(hr_stats, fetched_bytes),
    NUMBER(hr_stats, cached_bytes),
    NUMBER(hr_stats, read_latency_ns_p50),
    NUMBER(hr_stats, read_latency_ns_p99),
    NUMBER(hr_stats, read_latency_ns_max),
    NUMBER(hr_stats, decompressed_bytes),
    NUMBER(hr_stats, memory_bytes_peak),
    NUMBER(hr_stats, memory_limit_bytes),
    NUMBER(hr_stats, threads),
    NUMBER(hr_stats, elapsed_ns),
    NUMBER(hr_stats, first_batch_ns),
    NUMBER(hr_stats, read_ns),
    NUMBER(hr_stats, storage_wait_ns),
    NUMBER(hr_stats, decompress_ns),
    NUMBER(hr_stats, check_ns),
    NUMBER(hr_stats, prepare_ns),
    NUMBER(hr_stats, serial_ns),
    NUMBER(hr_stats, build_ns),
    NUMBER(hr_stats, image_ns),
    NUMBER(hr_stats, backpressure_ns),
    NUMBER(hr_stats, consumer_wait_ns),
    TEXT(hr_stats, bottleneck),
    TEXT(hr_stats, io_engine),
    TEXT(hr_stats, io_engine_reason),
    TEXT(hr_stats, instruction_set),
    NUMBER(hr_stats, rank),
    NUMBER(hr_stats, world_size),
    NUMBER(hr_stats, splits),
    NUMBER(hr_stats, global_batch_size),
    TEXT(hr_stats, shuffle),
    NUMBER(hr_stats, window_records),
    NUMBER(hr_stats, window_places),
    TEXT(hr_stats, shuffle_warning),
    {0},
};

static const struct field source_fields[] = {
    TEXT(hr_source_stats, first_shard),
    NUMBER(hr_source_stats, records),
    NUMBER(hr_source_stats, tokens),
    NUMBER(hr_source_stats, tokens_truncated),
    NUMBER(hr_source_stats, tokens_left_out),
    REAL(hr_source_stats, epochs),
    {0},
};

static const struct field shard_fields[] = {
    TEXT(hr_shard_info, path),
    TEXT(hr_shard_info, format),
    TEXT(hr_shard_info, compression),
    NUMBER(hr_shard_info, size_bytes),
    NUMBER(hr_shard_info, records),
    FLAG(hr_shard_info, complete),
    {0},
};

static const struct field split_fields[] = {
    TEXT(hr_split_info, config),
    TEXT(hr_split_info, name),
    TEXT(hr_split_info, files),
    {0},
};

static const struct field feature_fields[] = {
    TEXT(hr_feature_info, name),
    TEXT(hr_feature_info, type),
    TEXT(hr_feature_info, suggestion),
    FLAG(hr_feature_info, is_list),
    NUMBER(hr_feature_info, present),
    NUMBER(hr_feature_info, without_kind),
    NUMBER(hr_feature_info, length_min),
    NUMBER(hr_feature_info, length_max),
    NUMBER(hr_feature_info, steps_min),
    NUMBER(hr_feature_info, steps_max),
    NUMBER(hr_feature_info, images),
    TEXT(hr_feature_info, hint),
    TEXT(hr_feature_info, hint_kind),
    {0},
};

static const struct field report_fields[] = {
    TEXT(hr_report, content),
    TEXT(hr_report, format),
    NUMBER(hr_report, records),
    NUMBER(hr_report, payload_bytes),
    NUMBER(hr_report, record_bytes_max),
    NUMBER(hr_report, sequence_length),
    TEXT(hr_report, training_files),
    TEXT(hr_report, revisions),
    {0},
};
/* clang-format on */

static PyObject *field_object(const struct field *field, const void *place)
{
    if (field->kind == FIELD_NUMBER)
        return PyLong_FromUnsignedLongLong(*(const uint64_t *)place);
    if (field->kind == FIELD_REAL) {
        double value = *(const double *)place;
        return isnan(value) ? Py_NewRef(Py_None) : PyFloat_FromDouble(value);
    }
    if (field->kind == FIELD_TEXT)
        return text_object(*(const char *const *)place);
    return PyBool_FromLong(*(const bool *)place);
}

static PyObject *struct_object(const struct field *fields, const void *data)
{
    PyObject *dict = PyDict_New();
    for (const struct field *field = fields; dict && field->name; field++) {
        if (!set_item(dict, field->name, field_object(field, (const char *)data + field->offset)))
            Py_CLEAR(dict);
    }
    return dict;
}

static PyObject *list_object(const struct field *fields, const void *const *items, size_t count)
{
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *item = struct_object(fields, items[i]);
        if (!item || PyList_SetItem(list, (Py_ssize_t)i, item) != 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *sources_object(const struct hr_pipeline *pipeline)
{
    PyObject *list = PyList_New(0);
    struct hr_source_stats stats = {.size = sizeof stats};
    for (size_t i = 0; list && hr_pipeline_source_stats(pipeline, i, &stats); i++) {
        PyObject *item = struct_object(source_fields, &stats);
        if (!item || PyList_Append(list, item) != 0)
            Py_CLEAR(list);
        Py_XDECREF(item);
    }
    return list;
}

PyObject *stats_object(const struct hr_pipeline *pipeline)
{
    struct hr_stats stats = {.size = sizeof stats};
    hr_pipeline_stats(pipeline, &stats);
    PyObject *dict = struct_object(stats_fields, &stats);
    if (dict && !set_item(dict, "sources", sources_object(pipeline)))
        Py_CLEAR(dict);
    return dict;
}

static PyObject *texts_object(const char *const *texts, size_t count)
{
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *item = text_object(texts[i]);
        if (!item || PyList_SetItem(list, (Py_ssize_t)i, item) != 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *report_object(const struct hr_report *report)
{
    const void *const *shards = (const void *const *)report->shards;
    const void *const *features = (const void *const *)report->features;
    const void *const *splits = (const void *const *)report->splits;
    PyObject *dict = struct_object(report_fields, report);
    if (dict && set_item(dict, "shards", list_object(shard_fields, shards, report->shard_count)) &&
        set_item(dict, "left_out", texts_object(report->left_out, report->left_out_count)) &&
        set_item(dict, "classes", texts_object(report->classes, report->class_count)) &&
        set_item(dict, "splits", list_object(split_fields, splits, report->split_count)) &&
        set_item(dict, "keys", list_object(feature_fields, features, report->feature_count)))
        return dict;
    Py_XDECREF(dict);
    return NULL;
}

/* inspect_shards(options, records_max) */
PyObject *inspect_shards(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *options;
    unsigned long long records_max;
    if (!PyArg_ParseTuple(arguments, "O!K", native.options_type, &options, &records_max))
        return NULL;
    struct hr_report *report;
    struct hr_error error;
    PyThreadState *thread = PyEval_SaveThread();
    enum hr_status status = hr_inspect(options_of(options), records_max, &report, &error);
    PyEval_RestoreThread(thread);
    if (status != HR_OK)
        return raise_error(&error);
    PyObject *result = report_object(report);
    hr_report_destroy(report);
    return result;
}
