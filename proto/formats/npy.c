#include "proto/formats/npy.h"

#include "proto/json/token.h"
#include "proto/limits.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAGIC_BYTES = sizeof TD_NPY_MAGIC - 1, LENGTH_AT = MAGIC_BYTES + 2, ALIGNMENT = 64 };

/* Each dtype's names. NumPy writes the first; it also reads the others, which other writers use. */
static const char *const spellings[TD_DTYPE_COUNT][5] = {
    [TD_BOOL] = {"b1", "?", "bool"},
    [TD_UINT8] = {"u1", "B", "uint8"},
    [TD_UINT16] = {"u2", "H", "uint16"},
    [TD_UINT32] = {"u4", "I", "uint32"},
    [TD_UINT64] = {"u8", "Q", "uint64", "L"},
    [TD_INT8] = {"i1", "b", "int8"},
    [TD_INT16] = {"i2", "h", "int16"},
    [TD_INT32] = {"i4", "i", "int32"},
    [TD_INT64] = {"i8", "q", "int64", "l", "int"},
    [TD_FLOAT16] = {"f2", "e", "float16", "half"},
    [TD_BFLOAT16] = {NULL, "bfloat16"},
    [TD_FLOAT32] = {"f4", "f", "float32", "single"},
    [TD_FLOAT64] = {"f8", "d", "float64", "double", "float"},
};

bool td_npy_has_dtype(td_dtype dtype)
{
    return spellings[dtype][0] != NULL;
}

static size_t length_bytes(const void *file)
{
    return ((const unsigned char *)file)[MAGIC_BYTES] == 1 ? 2 : 4;
}

td_status td_npy_measure(const unsigned char *prefix, int64_t *header_end, td_error *error)
{
    if (memcmp(prefix, TD_NPY_MAGIC, MAGIC_BYTES) != 0)
        return td_fail(error, TD_INVALID_FILE, "the body does not start as an npy file does");
    int major = prefix[MAGIC_BYTES];
    int minor = prefix[MAGIC_BYTES + 1];
    if (major < 1 || major > 3 || minor != 0)
        return td_fail(error, TD_INVALID_FILE, "npy version %d.%d is not one of 1.0, 2.0 and 3.0",
                       major, minor);

    uint32_t length = 0;
    memcpy(&length, prefix + LENGTH_AT, length_bytes(prefix));
    if (length > TD_MAX_NPY_HEADER_BYTES)
        return td_fail(error, TD_LIMIT_EXCEEDED,
                       "an npy header is limited to %d bytes, but this one has %" PRIu32,
                       TD_MAX_NPY_HEADER_BYTES, length);
    *header_end = (int64_t)(LENGTH_AT + length_bytes(prefix) + length);
    if (*header_end < TD_NPY_PREFIX_BYTES)
        return td_fail(error, TD_INVALID_FILE, "the npy header is empty");
    return TD_OK;
}

/* Reading the dict. */

typedef struct header_reader {
    const char *at;
    const td_wire *wire;
    td_error *error;
    td_body_contents *contents;
    td_tensor *tensor;
} header_reader;

static td_status fail_expecting(header_reader *self, const char *expected)
{
    return td_fail(self->error, TD_INVALID_FILE,
                   "the npy header is malformed: expected %s at: %.24s", expected, self->at);
}

static bool take(header_reader *self, const char *text)
{
    self->at = td_skip_space(self->at);
    bool there = strncmp(self->at, text, strlen(text)) == 0;
    self->at += there ? strlen(text) : 0;
    return there;
}

enum { STRING_SIZE = 32 };

static td_status read_string(header_reader *self, char text[static STRING_SIZE])
{
    if (!take(self, "'") && !take(self, "\""))
        return fail_expecting(self, "a string");
    const char *end = strchr(self->at, self->at[-1]);
    if (!end || end - self->at >= STRING_SIZE)
        return fail_expecting(self, "a short string");
    (void)snprintf(text, STRING_SIZE, "%.*s", (int)(end - self->at), self->at);
    self->at = end + 1;
    return TD_OK;
}

static bool find_dtype(const char *code, td_dtype *dtype)
{
    for (*dtype = 0; *dtype < TD_DTYPE_COUNT; ++*dtype) {
        for (size_t i = 0; i < TD_COUNT_OF(*spellings); i++) {
            if (spellings[*dtype][i] && strcmp(spellings[*dtype][i], code) == 0)
                return true;
        }
    }
    return false;
}

static td_status read_descr(header_reader *self)
{
    if (take(self, "["))
        return td_fail(self->error, TD_INVALID_DTYPE,
                       "the npy file holds a structured array; send each field by itself");
    char descr[STRING_SIZE] = "";
    TD_TRY(read_string(self, descr));
    self->contents->big_endian = descr[0] == '>';
    const char *code = descr + (descr[0] != '\0' && strchr("<>|=", descr[0]));
    if (find_dtype(code, &self->tensor->dtype))
        return TD_OK;
    if (strcmp(code, "V2") == 0) { /* two opaque bytes, which is how NumPy saves bfloat16 */
        self->tensor->dtype = TD_BFLOAT16;
        if (self->wire->states_dtype && self->wire->dtype == TD_BFLOAT16)
            return TD_OK;
        return td_fail_param(self->error, TD_INVALID_DTYPE, "dtype",
                             "npy dtype '%s' does not say what its elements are; if they are "
                             "bfloat16, add ?dtype=bfloat16",
                             descr);
    }
    if (code[0] == 'O')
        return td_fail(self->error, TD_INVALID_DTYPE,
                       "the npy file holds an object array, which is a pickle and is never read");
    return td_fail(self->error, TD_INVALID_DTYPE,
                   "npy dtype '%s' is not supported: only bool, integers, and floats of 16 to 64 "
                   "bits are",
                   descr);
}

static td_status read_order(header_reader *self)
{
    self->contents->column_major = take(self, "True");
    if (self->contents->column_major || take(self, "False"))
        return TD_OK;
    return fail_expecting(self, "True or False");
}

static td_status read_shape(header_reader *self)
{
    td_shape *shape = &self->tensor->shape;
    if (!take(self, "("))
        return fail_expecting(self, "a tuple");
    for (bool more = true; !take(self, ")"); more = take(self, ",")) {
        if (!more || !td_is_digit(*self->at))
            return fail_expecting(self, "a size or ')'");
        if (shape->rank == TD_MAX_RANK)
            return td_fail(self->error, TD_INVALID_SHAPE,
                           "the npy array has too many dims: a tensor's rank is at most %d",
                           TD_MAX_RANK);
        char *end;
        errno = 0;
        shape->dims[shape->rank++] = strtoll(self->at, &end, 10);
        if (errno == ERANGE)
            return fail_expecting(self, "a size below 2^63");
        self->at = end + (*end == 'L'); /* as Python 2 wrote it */
    }
    return td_shape_check(shape, self->error);
}

static td_status read_dict(header_reader *self)
{
    static const struct {
        const char *key;
        td_status (*read)(header_reader *);
    } entries[] = {{"descr", read_descr}, {"fortran_order", read_order}, {"shape", read_shape}};
    bool seen[TD_COUNT_OF(entries)] = {false};

    if (!take(self, "{"))
        return fail_expecting(self, "'{'");
    for (size_t done = 0; done < TD_COUNT_OF(entries); done++) {
        if (done > 0 && !take(self, ","))
            return fail_expecting(self, "descr, fortran_order and shape");
        char key[STRING_SIZE] = "";
        TD_TRY(read_string(self, key));
        size_t i = 0;
        while (i < TD_COUNT_OF(entries) && strcmp(entries[i].key, key) != 0)
            i++;
        if (i == TD_COUNT_OF(entries) || seen[i])
            return td_fail(self->error, TD_INVALID_FILE,
                           "the npy header has an unknown or repeated key, '%s'", key);
        seen[i] = true;
        TD_TRY(take(self, ":") ? entries[i].read(self) : fail_expecting(self, "':'"));
    }
    take(self, ",");
    return take(self, "}") ? TD_OK : fail_expecting(self, "'}'");
}

td_status td_npy_read_header(td_job *job, const char *file, int64_t header_end, const td_wire *wire,
                             td_body_contents *contents)
{
    td_input *input = td_job_alloc(job, 1, sizeof *input);
    if (!input)
        return TD_OUT_OF_MEMORY;
    *contents = (td_body_contents){.tensors = input, .tensor_count = 1};

    header_reader self = {.at = file + LENGTH_AT + length_bytes(file),
                          .wire = wire,
                          .error = &job->error,
                          .contents = contents,
                          .tensor = &input->literal.tensor};
    TD_TRY(read_dict(&self));
    self.at = td_skip_space(self.at);
    return self.at == file + header_end ? TD_OK : fail_expecting(&self, "only padding");
}

void td_npy_write_header(td_writer *writer, const td_tensor *tensor)
{
    enum { DICT_AT = LENGTH_AT + 2 };
    char file[DICT_AT + sizeof(td_short_text) + 2 * (size_t)ALIGNMENT] = TD_NPY_MAGIC "\x01";

    td_short_text dims = td_shape_text(&tensor->shape); /* a tuple, but for its brackets */
    size_t used =
        DICT_AT + (size_t)snprintf(file + DICT_AT, sizeof file - DICT_AT,
                                   "{'descr': '%c%s', 'fortran_order': False, 'shape': (%.*s%s), }",
                                   td_dtype_size(tensor->dtype) == 1 ? '|' : '<',
                                   spellings[tensor->dtype][0], (int)strlen(dims.text) - 2,
                                   dims.text + 1, tensor->shape.rank == 1 ? "," : "");

    size_t size = (used / ALIGNMENT + 1) * ALIGNMENT;
    memset(file + used, ' ', size - used);
    file[size - 1] = '\n';
    uint16_t length = (uint16_t)(size - DICT_AT);
    memcpy(file + LENGTH_AT, &length, sizeof length);
    td_write_bytes(writer, file, size);
}
