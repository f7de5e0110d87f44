#include "core/base/error.h"

#include <stdio.h>

td_status td_vfail(td_error *error, td_status code, const char *param, const char *format,
                   va_list arguments)
{
    error->code = code;
    error->step = TD_NO_STEP;
    error->param = param;
    (void)vsnprintf(error->detail, sizeof error->detail, format, arguments);
    return code;
}

td_status(td_fail)(td_error *error, td_status code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    td_status status = td_vfail(error, code, NULL, format, arguments);
    va_end(arguments);
    return status;
}

td_status(td_fail_param)(td_error *error, td_status code, const char *param, const char *format,
                         ...)
{
    va_list arguments;
    va_start(arguments, format);
    td_status status = td_vfail(error, code, param, format, arguments);
    va_end(arguments);
    return status;
}

td_status td_locate(td_error *error, const char *format, ...)
{
    enum { LONGEST_PLACE = 320 };
    char place[LONGEST_PLACE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(place, sizeof place, format, arguments);
    va_end(arguments);
    td_error cause = *error;
    td_status status = td_fail_param(error, cause.code, cause.param, "%s: %s", place, cause.detail);
    error->step = cause.step;
    return status;
}
