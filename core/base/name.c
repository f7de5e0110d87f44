#include "core/base/name.h"

#include <stdint.h>

/* The length of the valid sequence that starts `bytes`, or 0. */
static size_t sequence_length(const uint8_t *bytes, size_t available)
{
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    if (bytes[0] < 0x80)
        return 1;
    size_t length = (size_t)__builtin_clz(~((uint32_t)bytes[0] << 24));
    if (length < 2 || length > 4 || length > available)
        return 0;

    uint32_t point = bytes[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3FU);
    }
    bool surrogate = point >= 0xD800 && point <= 0xDFFF;
    return point < smallest[length] || point > 0x10FFFF || surrogate ? 0 : length;
}

size_t td_utf8_prefix(const char *text, size_t length)
{
    size_t valid = 0;
    for (size_t step = 1; valid < length && step > 0; valid += step)
        step = sequence_length((const uint8_t *)text + valid, length - valid);
    return valid;
}

/* C0, DEL and C1, in valid UTF-8. */
static bool has_control_character(const uint8_t *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] < 0x20 || bytes[i] == 0x7F || (bytes[i] == 0xC2 && bytes[i + 1] < 0xA0))
            return true;
    }
    return false;
}

static bool is_printable_ascii(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (text[i] < ' ' || text[i] > '~')
            return false;
    }
    return true;
}

td_status td_check_name(const char *what, const char *name, size_t length, td_error *error)
{
    /* These mean something else in JSON, in safetensors or in a URL. */
    static const char *const reserved[] = {"NaN",          "Infinity", "-Infinity",
                                           "__metadata__", ".",        ".."};

    if (length < 1 || length > TD_MAX_NAME_BYTES)
        return td_fail(error, TD_INVALID_NAME, "a %s name has 1 to %d bytes, but this one has %zu",
                       what, TD_MAX_NAME_BYTES, length);
    bool is_plain = is_printable_ascii(name, length);
    if (!is_plain && td_utf8_prefix(name, length) < length)
        return td_fail(error, TD_INVALID_NAME, "a %s name must be valid UTF-8", what);
    if (!is_plain && has_control_character((const uint8_t *)name, length))
        return td_fail(error, TD_INVALID_NAME, "a %s name cannot hold a control character", what);
    for (size_t i = 0; i < TD_COUNT_OF(reserved); i++) {
        if (*reserved[i] == *name && strlen(reserved[i]) == length &&
            memcmp(reserved[i], name, length) == 0)
            return td_fail(error, TD_INVALID_NAME, "'%s' is reserved, and cannot name a %s",
                           reserved[i], what);
    }
    return TD_OK;
}

/* With no slash, no two models can have weights of one name. */
td_status td_check_program_name(const char *name, td_error *error)
{
    size_t length = strlen(name);
    if (length < 1 || length > TD_MAX_PROGRAM_NAME_BYTES)
        return td_fail(error, TD_INVALID_NAME,
                       "a program name has 1 to %d bytes, but this one has %zu",
                       TD_MAX_PROGRAM_NAME_BYTES, length);
    if (strchr(name, '/'))
        return td_fail(error, TD_INVALID_NAME, "a program name cannot hold a slash");
    return td_check_name("program", name, length, error);
}
