#include "proto/formats/sniff.h"

#include "core/base/name.h"
#include "proto/formats/gzip.h"
#include "proto/formats/npy.h"
#include "proto/formats/safetensors.h"
#include "proto/json/token.h"

#include <string.h>

#define FROM_ANY "load it, and send its arrays as npy or safetensors"

static const struct {
    const char *magic;
    const char *name;
    const char *remedy;
} foreign_files[] = {
    {"\x80\2\x8A", "a pickle, such as an old PyTorch .pt file", "convert it with " TD_FROM_PYTORCH},
    {"\x80\4\x95", "a pickle", FROM_ANY},
    {"\x80\5\x95", "a pickle", FROM_ANY},
    {"\x89HDF", "an HDF5 file", FROM_ANY},
    {"PAR1\x15", "a Parquet file", FROM_ANY},
    {"ARROW1", "an Arrow file", FROM_ANY},
    {"GGUF", "a GGUF file", FROM_ANY},
    {"MATLAB 5.0 M", "a MATLAB file", FROM_ANY},
    {"MATLAB 7.3 M", "a MATLAB file", FROM_ANY},
    {"\xD0\xCF\x11\xE0", "an old Excel workbook", "save it as CSV"},
    {TD_GZIP_MAGIC, "compressed with gzip twice", "compress it once"},
};

static bool starts_with(const unsigned char *start, size_t size, const char *magic)
{
    size_t same = 0;
    while (magic[same] && same < size && start[same] == (unsigned char)magic[same])
        same++;
    return magic[same] == '\0';
}

bool td_has_utf16_mark(const unsigned char *start, size_t size)
{
    return starts_with(start, size, "\xFF\xFE") || starts_with(start, size, "\xFE\xFF");
}

size_t td_utf8_mark_length(const char *start, size_t size)
{
    return starts_with((const unsigned char *)start, size, "\uFEFF") ? strlen("\uFEFF") : 0;
}

bool td_is_text(const unsigned char *bytes, size_t size)
{
    size_t width = td_has_utf16_mark(bytes, size) ? 2 : 1;
    size_t high = width == 2 && bytes[0] == 0xFF; /* where a unit's high byte is */
    size_t beyond_ascii = 0;
    bool is_blank = true;
    for (size_t at = 2 * (width - 1); at + width <= size; at += width) {
        unsigned unit = width == 1 ? bytes[at] : bytes[at + high] << 8U | bytes[at + 1 - high];
        if (unit == 0x7F || (unit < ' ' && unit != '\t' && unit != '\n' && unit != '\r'))
            return false;
        beyond_ascii += unit > 0x7F;
        is_blank &= unit <= ' ';
    }
    return !is_blank &&
           (beyond_ascii <= size / width / 8 || td_utf8_prefix((const char *)bytes, size) == size);
}

/* A safetensors file starts with its header's length, which is far below 2^32. */
static bool starts_with_length(const unsigned char *start, size_t size)
{
    return size >= TD_SAFETENSORS_PREFIX_BYTES && memcmp(start + 4, "\0\0\0\0", 4) == 0;
}

bool td_sniff_file(const unsigned char *start, size_t size, td_format *format)
{
    enum { HEADER_AT = TD_SAFETENSORS_PREFIX_BYTES };
    if (starts_with(start, size, TD_NPY_MAGIC))
        *format = TD_FORMAT_NPY;
    else if (size > HEADER_AT && starts_with_length(start, size) && start[HEADER_AT] == '{' &&
             !memchr(start + HEADER_AT, '\0', size - HEADER_AT))
        *format = TD_FORMAT_SAFETENSORS;
    else
        return false;
    return true;
}

/* A safetensors header's length can look like any magic. */
static bool has_magic(const unsigned char *start, size_t size, const char *magic)
{
    td_format format;
    return starts_with(start, size, magic) && !td_sniff_file(start, size, &format);
}

bool td_is_gzip(const unsigned char *start, size_t size)
{
    return has_magic(start, size, TD_GZIP_MAGIC);
}

/* An archive of nothing starts with its last record. */
static bool is_zip(const unsigned char *start, size_t size)
{
    return has_magic(start, size, "PK\3\4") || has_magic(start, size, "PK\5\6");
}

bool td_has_magic(const unsigned char *start, size_t size)
{
    td_error ignored;
    return td_refuse_foreign_file(start, size, "raw", &ignored) != TD_OK;
}

td_status td_refuse_foreign_file(const unsigned char *start, size_t size, const char *expected,
                                 td_error *error)
{
    if (is_zip(start, size) && strcmp(expected, td_format_name(TD_FORMAT_NPZ)) != 0)
        return td_fail(error, TD_INVALID_FILE,
                       "the body is a zip archive, not %s; send NumPy's .npz as %s, and convert "
                       "PyTorch's .pt with " TD_FROM_PYTORCH,
                       expected, td_format_media_type(TD_FORMAT_NPZ));
    for (size_t i = 0; i < TD_COUNT_OF(foreign_files); i++) {
        if (has_magic(start, size, foreign_files[i].magic))
            return td_fail(error, TD_INVALID_FILE,
                           "the body is %s, which tensord does not read; %s", foreign_files[i].name,
                           foreign_files[i].remedy);
    }
    return TD_OK;
}

static bool has_binary_bytes(const unsigned char *start, size_t size)
{
    size_t at = 0;
    while (at < size && start[at] >= '\t')
        at++;
    return at < size;
}

td_status td_sniff(const unsigned char *start, size_t size, td_format *format, td_error *error)
{
    *format = TD_FORMAT_NPZ;
    if (is_zip(start, size) || td_sniff_file(start, size, format))
        return TD_OK;
    TD_TRY(td_refuse_foreign_file(start, size, "json", error));

    /* JSON has no NULs, so let the safetensors reader report what is wrong with such a body. */
    *format = starts_with_length(start, size) ? TD_FORMAT_SAFETENSORS : TD_FORMAT_JSON;
    if (*format != TD_FORMAT_JSON)
        return TD_OK;
    if (td_has_utf16_mark(start, size))
        return td_fail(error, TD_INVALID_JSON,
                       "the body looks like UTF-16, but JSON must be UTF-8");
    if (has_binary_bytes(start, size))
        return td_fail(error, TD_INVALID_FILE,
                       "the body is not UTF-8 JSON, CSV, npy, npz or safetensors; raw bytes need "
                       "?dtype=, ?shape= and Content-Type: application/octet-stream");
    return TD_OK;
}

/* CSV or JSON. */

static const char *first_word(const char *text, size_t size)
{
    return td_skip_space(text + td_utf8_mark_length(text, size));
}

static bool is_bracket(char c)
{
    return c == '[' || c == '{';
}

bool td_may_be_csv(const unsigned char *start, size_t size, bool is_said_to_be)
{
    if (td_has_utf16_mark(start, size) && !starts_with_length(start, size))
        return size >= 4 && (is_said_to_be || !is_bracket((char)(start[2] | start[3])));
    if (size == 0 || (!is_said_to_be && is_bracket(*first_word((const char *)start, size))))
        return false;
    return !has_binary_bytes(start, size) && !starts_with(start, size, TD_NPY_MAGIC) &&
           !td_has_magic(start, size);
}

/*
 * JSON's own error says more about these: a body with the quotes that Windows' shell leaves on, one
 * that starts with a key, or a lone line with a bracket.
 */
static bool is_mistyped_json(const char *word, bool is_whole)
{
    size_t line = strcspn(word, "\r\n");
    const char *quote = *word == '"' ? memchr(word + 1, '"', line - 1) : NULL;
    return (*word == '\'' && is_bracket(word[1])) || (quote && quote[1] == ':') ||
           (is_whole && *td_skip_space(word + line) == '\0' && strpbrk(word, "[]{}"));
}

/* A header may start with a bracket too, as in "[mm],[kg]". */
bool td_is_csv(const char *text, size_t size, bool is_said_to_be)
{
    if (td_has_utf16_mark((const unsigned char *)text, size))
        return true;
    const char *word = first_word(text, size);
    if (is_bracket(*word)) {
        const char *next = td_skip_space(word + 1);
        return is_said_to_be && !strchr("[]{}\"", *next) && td_token_at(next) == TD_TOKEN_NONE;
    }
    bool is_one_word = *td_skip_space(word + strcspn(word, ",; \t\r\n")) == '\0';
    return is_said_to_be || !(is_one_word || is_mistyped_json(word, size < TD_SNIFF_TEXT_BYTES));
}
