/* Reads an npz file with libzip. A member's name only ever names a tensor, never a path. */
#include "proto/formats/npz.h"

#include "core/base/checked.h"
#include "proto/api/filler.h"
#include "proto/formats/npy.h"
#include "proto/formats/sniff.h"
#include "proto/limits.h"

#include <inttypes.h>
#include <string.h>
#include <zip.h>

#define SUFFIX ".npy"

enum {
    PIECE_BYTES = 2 * TD_MAX_NPY_HEADER_BYTES, /* so the first piece holds the whole header */
    DIRECTORY_END_BYTES = 65 << 10,            /* with the longest comment */
    MOST_DIRECTORY_ENDS = 4,
    BYTES_OF_AN_ENTRY = 512, /* about what libzip allocates */
};

typedef struct npz_reader {
    td_job *job;
    const td_body_plan *plan;
    zip_t *archive;
    td_block piece;
    td_block allowance; /* unused: it charges the budget for libzip's own memory */
} npz_reader;

static td_status fail_zip(const npz_reader *self, zip_error_t *cause)
{
    int code = zip_error_code_zip(cause);
    return td_fail(&self->job->error, code == ZIP_ER_MEMORY ? TD_OUT_OF_MEMORY : TD_INVALID_FILE,
                   "the npz file %s: %s",
                   code == ZIP_ER_NOZIP ? "is truncated or damaged" : "cannot be read",
                   zip_error_strerror(cause));
}

/* Opening. */

static size_t count_signatures(const char *at, const char *end, const char signature[static 4])
{
    size_t count = 0;
    for (; (at = memmem(at, (size_t)(end - at), signature, 4)); at += 4)
        count++;
    return count;
}

/* libzip reads every entry of each possible directory before it can be stopped, so count first. */
static td_status admit_directory(npz_reader *self, const char *file, size_t size)
{
    td_error *error = &self->job->error;
    const char *end = file + size;
    size_t entries = count_signatures(file, end, "PK\1\2");
    if (entries > TD_MAX_FILE_TENSORS)
        return td_fail(error, TD_LIMIT_EXCEEDED,
                       "an npz file is limited to %d arrays, but this one has %zu",
                       TD_MAX_FILE_TENSORS, entries);
    if (count_signatures(end - td_min((int64_t)size, DIRECTORY_END_BYTES), end, "PK\5\6") >
        MOST_DIRECTORY_ENDS)
        return td_fail(error, TD_INVALID_FILE, "the npz file has several directories");
    return td_block_new(self->job->budget, entries * BYTES_OF_AN_ENTRY, &self->allowance, error);
}

static td_status open_archive(npz_reader *self, const char *file, size_t size)
{
    TD_TRY(admit_directory(self, file, size));
    zip_error_t cause;
    zip_error_init(&cause);
    zip_source_t *source = zip_source_buffer_create(file, size, false, &cause);
    self->archive = source ? zip_open_from_source(source, ZIP_RDONLY, &cause) : NULL;
    td_status status = self->archive ? TD_OK : fail_zip(self, &cause);
    if (!self->archive)
        zip_source_free(source);
    zip_error_fini(&cause);
    return status;
}

/* The directory. */

static td_status name_member(const npz_reader *self, const zip_stat_t *member, td_input *input)
{
    td_error *error = &self->job->error;
    size_t length = strlen(member->name);
    if (length < strlen(SUFFIX) || strcmp(member->name + length - strlen(SUFFIX), SUFFIX) != 0)
        return td_fail(error, TD_INVALID_FILE,
                       "the body is a zip archive, but not NumPy's .npz, since it holds '%.200s'; "
                       "save a spreadsheet as CSV, and convert PyTorch's .pt with " TD_FROM_PYTORCH,
                       member->name);
    if (member->comp_method != ZIP_CM_STORE && member->comp_method != ZIP_CM_DEFLATE)
        return td_fail(error, TD_INVALID_FILE, "npz member '%.255s' is neither stored nor deflated",
                       member->name);
    if (zip_name_locate(self->archive, member->name, 0) != (zip_int64_t)member->index)
        return td_fail(error, TD_INVALID_FILE, "the npz file has two members named '%.255s'",
                       member->name);
    input->name = td_job_copy_text(self->job, member->name, length - strlen(SUFFIX));
    return input->name ? TD_OK : TD_OUT_OF_MEMORY;
}

/* Checks the sizes that the directory declares, before anything is inflated. */
static td_status list_members(const npz_reader *self, size_t file_size, td_body_contents *contents)
{
    td_error *error = &self->job->error;
    uint64_t inflated_room = (uint64_t)self->plan->max_bytes;
    uint64_t packed_room = file_size;
    for (size_t i = 0; i < contents->tensor_count; i++) {
        zip_stat_t member;
        if (zip_stat_index(self->archive, i, 0, &member) != 0)
            return fail_zip(self, zip_get_error(self->archive));
        TD_TRY(name_member(self, &member, &contents->tensors[i]));
        if (__builtin_sub_overflow(inflated_room, member.size, &inflated_room))
            return td_fail(error, TD_LIMIT_EXCEEDED,
                           "the npz file inflates past --max-request, which is %" PRId64,
                           self->plan->max_bytes);
        if (__builtin_sub_overflow(packed_room, member.comp_size, &packed_room))
            return td_fail(error, TD_INVALID_FILE, "the npz file's members overlap");
    }
    return TD_OK;
}

/* Members. */

/* Fills the piece, unless the member ends first. libzip checks the checksum at that end. */
static td_status read_piece(const npz_reader *self, zip_file_t *member, int64_t *size)
{
    TD_TRY(td_job_check(self->job));
    zip_int64_t got = 1;
    for (*size = 0; got > 0 && *size < PIECE_BYTES; *size += got) {
        got = zip_fread(member, (char *)self->piece.data + *size, (size_t)(PIECE_BYTES - *size));
        if (got < 0)
            return fail_zip(self, zip_file_get_error(member));
    }
    return TD_OK;
}

static td_status fail_length(const npz_reader *self)
{
    return td_fail(&self->job->error, TD_INVALID_FILE,
                   "its length is not the one that its header calls for");
}

static td_status read_header(const npz_reader *self, int64_t size, int64_t *header_end,
                             td_body_contents *array)
{
    char *text = self->piece.data;
    if (size < TD_NPY_PREFIX_BYTES)
        return fail_length(self);
    TD_TRY(td_npy_measure(self->piece.data, header_end, &self->job->error));
    if (size < *header_end)
        return fail_length(self);
    char first_of_data = text[*header_end];
    text[*header_end] = '\0';
    TD_TRY(td_npy_read_header(self->job, text, *header_end, self->plan->wire, array));
    text[*header_end] = first_of_data;
    const td_tensor *tensor = &array->tensors->literal.tensor;
    return td_wire_agrees(self->plan->wire, tensor->dtype, &tensor->shape, &self->job->error);
}

static td_status read_array(const npz_reader *self, zip_file_t *member, int64_t length,
                            td_literal *literal)
{
    td_body_contents array;
    int64_t size = 0;
    int64_t skipped = 0;
    TD_TRY(read_piece(self, member, &size));
    TD_TRY(read_header(self, size, &skipped, &array));
    int64_t left = td_tensor_bytes(&array.tensors->literal.tensor);
    if (left != length - skipped)
        return fail_length(self);

    td_filler filler;
    TD_TRY(td_filler_begin(&filler, self->job, self->plan->store, &array, left));
    for (; size > 0; skipped = 0) {
        left -= size - skipped;
        if (left < 0)
            break;
        TD_TRY(td_filler_feed(&filler, (char *)self->piece.data + skipped, size - skipped));
        if (filler.spill)
            TD_TRY(td_spill_flush(filler.spill));
        TD_TRY(read_piece(self, member, &size));
    }
    if (left != 0)
        return fail_length(self);
    td_filler_finish(&filler);
    *literal = array.tensors->literal;
    return TD_OK;
}

static td_status read_member(const npz_reader *self, size_t index, td_input *input)
{
    zip_stat_t stat;
    zip_file_t *member = zip_stat_index(self->archive, index, 0, &stat) == 0
                             ? zip_fopen_index(self->archive, index, 0)
                             : NULL;
    if (!member)
        return fail_zip(self, zip_get_error(self->archive));
    td_status status = read_array(self, member, (int64_t)stat.size, &input->literal);
    zip_fclose(member);
    if (status == TD_OK)
        return TD_OK;
    td_error cause = self->job->error;
    return td_fail_param(&self->job->error, status, cause.param, "npz array '%.200s': %.500s",
                         input->name, cause.detail);
}

static td_status read_archive(npz_reader *self, const char *file, size_t size,
                              td_body_contents *contents)
{
    TD_TRY(open_archive(self, file, size));
    size_t count = (size_t)zip_get_num_entries(self->archive, 0);
    *contents = (td_body_contents){td_job_alloc(self->job, count, sizeof(td_input)), count};
    if (!contents->tensors)
        return TD_OUT_OF_MEMORY;
    TD_TRY(list_members(self, size, contents));
    TD_TRY(td_check_tensor_count(self->job, self->plan, count));

    TD_TRY(td_block_new(self->job->budget, PIECE_BYTES, &self->piece, &self->job->error));
    for (size_t i = 0; i < count; i++)
        TD_TRY(read_member(self, i, &contents->tensors[i]));
    return TD_OK;
}

td_status td_npz_read(td_job *job, const td_body_plan *plan, const char *file, size_t size,
                      td_body_contents *contents)
{
    if (job->nonblocking)
        return td_fail(&job->error, TD_WOULD_BLOCK, "the body takes a while to unpack");
    npz_reader self = {job, plan};
    td_status status = read_archive(&self, file, size, contents);
    zip_discard(self.archive);
    td_block_free(&self.piece);
    td_block_free(&self.allowance);
    return status;
}
