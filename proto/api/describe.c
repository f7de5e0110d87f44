/* The replies that describe tensors and sessions. */
#include "proto/api/describe.h"

#include "core/base/name.h"
#include "proto/api/reply.h"

static void open_descriptor(td_writer *writer, const td_descriptor *descriptor)
{
    const td_shape *shape = &descriptor->shape;
    td_write_open(writer, '{');
    td_write_string(td_write_key(writer, "name"), descriptor->name);
    td_write_string(td_write_key(writer, "dtype"), td_dtype_name(descriptor->dtype));
    td_write_ints(td_write_key(writer, "shape"), shape->dims, shape->rank);
    td_write_int(td_write_key(writer, "bytes"),
                 td_shape_count(shape) * td_dtype_size(descriptor->dtype));
    td_write_string(td_write_key(writer, "version"), descriptor->version);
}

void td_write_descriptor(td_writer *writer, const td_descriptor *descriptor)
{
    open_descriptor(writer, descriptor);
    td_write_close(writer, '}');
}

static td_status end_reply(td_writer *writer, const td_csv_report *csv, td_reply *reply)
{
    if (csv) {
        td_write_strings(td_write_key(writer, "columns"), csv->names, csv->read_count);
        td_write_strings(td_write_key(writer, "skipped_columns"), csv->names + csv->read_count,
                         csv->count - csv->read_count);
        td_write_int(td_write_key(writer, "skipped_lines"), csv->skipped_lines);
    }
    td_write_close(writer, '}');
    return td_reply_json(writer, reply);
}

static void write_session(td_writer *writer, const td_session_info *session)
{
    td_write_open(writer, '{');
    td_write_string(td_write_key(writer, "name"), session->name);
    td_write_bool(td_write_key(writer, "durable"), session->durable);
    td_write_key(writer, "ttl_seconds");
    if (session->ttl_seconds > 0)
        td_write_number(writer, session->ttl_seconds);
    else
        td_write_json(writer, "null");
    td_write_string(td_write_key(writer, "device"), session->device);
    td_write_int(td_write_key(writer, "tensors"), session->tensor_count);
    td_write_int(td_write_key(writer, "bytes"), session->bytes);
    td_write_close(writer, '}');
}

static td_writer begin_page(td_job *job, const char *key)
{
    td_writer writer = {.job = job};
    td_write_open(&writer, '{');
    td_write_open(td_write_key(&writer, key), '[');
    return writer;
}

static void end_page(td_writer *writer, const char *next)
{
    td_write_close(writer, ']');
    td_write_string(td_write_key(writer, "next"), next);
}

td_status td_reply_descriptor(td_job *job, const td_descriptor *descriptor,
                              const td_csv_report *csv, td_reply *reply)
{
    td_writer writer = {.job = job};
    open_descriptor(&writer, descriptor);
    return end_reply(&writer, csv, reply);
}

static void write_imported_programs(td_writer *writer, const td_descriptor *descriptors,
                                    size_t count)
{
    size_t written = 0;
    for (size_t i = 0; i < count; i++) {
        const char *name = td_program_in_key(descriptors[i].name);
        if (name && written++ == 0)
            td_write_open(td_write_key(writer, "programs"), '[');
        if (name)
            td_write_string(writer, name);
    }
    if (written > 0)
        td_write_close(writer, ']');
}

td_status td_reply_descriptors(td_job *job, const td_descriptor *descriptors, const td_page *page,
                               const td_csv_report *csv, td_reply *reply)
{
    td_writer writer = begin_page(job, "tensors");
    const char *last = NULL;
    for (size_t i = 0; i < page->count; i++) {
        if (td_program_in_key(descriptors[i].name))
            continue;
        td_write_descriptor(&writer, &descriptors[i]);
        last = descriptors[i].name;
    }
    end_page(&writer, page->more ? last : NULL);
    write_imported_programs(&writer, descriptors, page->count);
    return end_reply(&writer, csv, reply);
}

td_status td_reply_session(td_job *job, const td_session_info *session, td_reply *reply)
{
    td_writer writer = {.job = job};
    write_session(&writer, session);
    return td_reply_json(&writer, reply);
}

td_status td_reply_sessions(td_job *job, const td_session_info *sessions, const td_page *page,
                            td_reply *reply)
{
    td_writer writer = begin_page(job, "sessions");
    const char *last = NULL;
    for (size_t i = 0; i < page->count; i++) {
        write_session(&writer, &sessions[i]);
        last = sessions[i].name;
    }
    end_page(&writer, page->more ? last : NULL);
    return end_reply(&writer, NULL, reply);
}
