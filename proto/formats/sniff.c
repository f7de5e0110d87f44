#include "proto/formats/sniff.h"

#include "core/base/name.h"
#include "proto/formats/npy.h"
#include "proto/formats/safetensors.h"

#include <string.h>

#define FROM_PYTORCH "safetensors.torch.save_file(torch.load(path), new_path)"
#define FROM_ANY "load it, and send its arrays as npy or safetensors"

static const struct {
    const char *magic;
    const char *name;
    const char *remedy;
} foreign_files[] = {
    {"PK\3\4", "a zip archive, such as PyTorch's .pt or NumPy's .npz",
     "convert it with " FROM_PYTORCH ", or safetensors.numpy.save_file(dict(np.load(path)), "
     "new_path)"},
    {"\x80\2\x8A", "a pickle, such as an old PyTorch .pt file", "convert it with " FROM_PYTORCH},
    {"\x80\4\x95", "a pickle", FROM_ANY},
    {"\x80\5\x95", "a pickle", FROM_ANY},
    {"\x89HDF", "an HDF5 file", FROM_ANY},
    {"PAR1", "a Parquet file", FROM_ANY},
    {"ARROW1", "an Arrow file", FROM_ANY},
    {"GGUF", "a GGUF file", FROM_ANY},
    {"MATLAB ", "a MATLAB file", FROM_ANY},
    {"\x1F\x8B", "compressed with gzip", "decompress it first"},
};

static bool starts_with(const unsigned char *start, size_t size, const char *magic)
{
    size_t same = 0;
    while (magic[same] && same < size && start[same] == (unsigned char)magic[same])
        same++;
    return magic[same] == '\0';
}

static bool has_utf16_mark(const unsigned char *start, size_t size)
{
    return starts_with(start, size, "\xFF\xFE") || starts_with(start, size, "\xFE\xFF");
}

bool td_is_text(const unsigned char *bytes, size_t size)
{
    size_t width = has_utf16_mark(bytes, size) ? 2 : 1;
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

td_status td_refuse_foreign_file(const unsigned char *start, size_t size, td_error *error)
{
    td_format format;
    if (td_sniff_file(start, size, &format)) /* a header's length can look like any magic */
        return TD_OK;
    for (size_t i = 0; i < TD_COUNT_OF(foreign_files); i++) {
        if (starts_with(start, size, foreign_files[i].magic))
            return td_fail(error, TD_INVALID_FILE,
                           "the body is %s, which tensord does not read; %s", foreign_files[i].name,
                           foreign_files[i].remedy);
    }
    return TD_OK;
}

td_status td_sniff(const unsigned char *start, size_t size, td_format *format, td_error *error)
{
    if (td_sniff_file(start, size, format))
        return TD_OK;
    TD_TRY(td_refuse_foreign_file(start, size, error));

    /* JSON has no NULs, so let the safetensors reader report what is wrong with such a body. */
    *format = starts_with_length(start, size) ? TD_FORMAT_SAFETENSORS : TD_FORMAT_JSON;
    if (*format != TD_FORMAT_JSON)
        return TD_OK;
    if (has_utf16_mark(start, size))
        return td_fail(error, TD_INVALID_JSON,
                       "the body looks like UTF-16, but JSON must be UTF-8");
    for (size_t i = 0; i < size; i++) {
        if (start[i] < '\t')
            return td_fail(
                error, TD_INVALID_FILE,
                "the body is not UTF-8 JSON, npy or safetensors; raw bytes need ?dtype=, "
                "?shape= and Content-Type: application/octet-stream");
    }
    return TD_OK;
}
