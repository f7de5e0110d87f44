#include "server/config/settings.h"

#include "core/backend/self_test.h"
#include "core/base/checked.h"
#include "core/base/host.h"
#include "core/base/suggest.h"
#include "server/auth/tokens.h"
#include "server/config/quantity.h"

#include <ctype.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_THREADS = 1024, LONGEST_NAME = 40 };

typedef enum value_kind {
    TEXT,
    PLACE,
    TOKEN,
    ORIGINS,
    SELF_TEST,
    COMPILE_MODE,
    SWITCH,
    LEVEL,
    COUNT,
    SIZE,
    DURATION,
    DELAY
} value_kind;

typedef struct setting {
    const char *flag;
    const char *placeholder; /* NULL for a switch */
    value_kind kind;
    size_t offset;
    const char *fallback; /* the default; NULL if there is none, or it depends on the machine */
    const char *summary;
    int64_t lowest; /* of a count or a size */
    int64_t highest;
} setting;

#define FIELD(name) offsetof(td_settings, name)

static const setting all_settings[] = {
    {"--host", "ADDRESS", TEXT, FIELD(host), "127.0.0.1",
     "where to listen; beyond loopback, give --token or --no-auth"},
    {"--port", "N", COUNT, FIELD(port), "8080", "0 picks a free port", 0, UINT16_MAX},
    {"--store", "STORE", PLACE, FIELD(store), "./tensord-data",
     "a folder, a postgresql:// URL that replicas share, or memory"},
    {"--blobs", "URL", TEXT, FIELD(blobs), NULL,
     "keep large tensors in s3://BUCKET/PREFIX, with the AWS_* variables"},
    {"--orphan-age", "SECONDS", DURATION, FIELD(orphan_age_ns), "3600",
     "when an object there that the store does not know is deleted"},
    {"--max-disk", "SIZE", SIZE, FIELD(max_disk), NULL,
     "the store's room, which tenants share (default: a folder's disk, or 1T)", 1 << 20, INT64_MAX},
    {"--threads", "N", COUNT, FIELD(threads), NULL,
     "compute threads (default: the CPUs this process may use)", 1, MAX_THREADS},
    {"--cpu", "LEVEL", TEXT, FIELD(cpu), NULL,
     "instruction set (default: the best that runs here)"},
    {"--max-memory", "SIZE", SIZE, FIELD(max_memory), NULL,
     "tensors, temporaries and bodies (default: 75% of memory)", 1 << 20, INT64_MAX},
    {"--max-device-memory", "SIZE", SIZE, FIELD(max_device_memory), NULL,
     "the same for each GPU (default: 75% of its memory)", 16 << 20, INT64_MAX},
    {"--require-gpu", NULL, SWITCH, FIELD(require_gpu), NULL,
     "refuse to start with no GPU, or with one that has failed"},
    {"--gpu-self-test", "NAME", SELF_TEST, FIELD(gpu_self_test), "all",
     "for diagnosis: run only this self-test, or none"},
    {"--gpu-compile", "WHEN", COMPILE_MODE, FIELD(gpu_compile), "auto",
     "when an expression gets a GPU kernel of its own: auto, always or never"},
    {"--max-request", "SIZE", SIZE, FIELD(max_request), "2T", "the largest request body", 1,
     INT64_MAX},
    {"--max-reply", "SIZE", SIZE, FIELD(max_reply), "1T", "the tensors of one reply", 1, INT64_MAX},
    {"--max-connections", "N", COUNT, FIELD(max_connections), "16384", "open at once", 1, 1 << 24},
    {"--max-queue", "N", COUNT, FIELD(max_queue), "4096", "requests that may wait for a worker", 1,
     INT32_MAX},
    {"--timeout", "SECONDS", DURATION, FIELD(timeout_ns), "60",
     "queueing and compute for one request"},
    {"--stall-timeout", "SECONDS", DURATION, FIELD(stall_timeout_ns), "60",
     "how long a transfer may move under 1 KiB a second"},
    {"--drain-delay", "SECONDS", DELAY, FIELD(drain_delay_ns), "0",
     "how long a shutdown serves on while /readyz fails"},
    {"--drain-timeout", "SECONDS", DURATION, FIELD(drain_timeout_ns), "60",
     "how long a shutdown waits for requests in flight"},
    {"--token", "TOKEN", TOKEN, FIELD(token), NULL, "require this bearer token"},
    {"--tokens-file", "FILE", TEXT, FIELD(tokens_file), NULL,
     "lines of TOKEN TENANT read|write [MEMORY] [disk=SIZE]; SIGHUP reloads it"},
    {"--no-auth", NULL, SWITCH, FIELD(no_auth), NULL, "serve anyone who can connect"},
    {"--allow-origin", "LIST", ORIGINS, FIELD(allowed_origins), NULL,
     "web origins that may call it, such as https://app.example"},
    {"--tls-cert", "FILE", TEXT, FIELD(tls_cert), NULL, "serve HTTPS with this PEM chain"},
    {"--tls-key", "FILE", TEXT, FIELD(tls_key), NULL, "and this PEM key"},
    {"--log-level", "LEVEL", LEVEL, FIELD(log_level), "info",
     "debug, which logs every request, info, warn or error"},
};

enum { SETTING_COUNT = TD_COUNT_OF(all_settings) };

typedef struct variable_name {
    char text[LONGEST_NAME];
} variable_name;

static variable_name variable_of(const setting *row)
{
    variable_name name;
    snprintf(name.text, sizeof name.text, "TENSORD%s", row->flag + 1);
    for (char *letter = name.text; *letter; letter++)
        *letter = *letter == '-' ? '_' : (char)toupper((unsigned char)*letter);
    return name;
}

/* Values. */

static bool parse_switch(const char *text, bool *on)
{
    *on = !strcmp(text, "1") || !strcasecmp(text, "true") || !strcasecmp(text, "yes");
    return *on || !strcmp(text, "0") || !strcasecmp(text, "false") || !strcasecmp(text, "no");
}

static bool parse_level(const char *text, td_log_level *level)
{
    for (*level = 0; *level < TD_LOG_LEVELS && strcasecmp(text, td_log_level_names[*level]) != 0;)
        ++*level;
    return *level < TD_LOG_LEVELS;
}

bool td_next_in_list(const char **list, size_t *length)
{
    if (!*list)
        return false;
    *list += strspn(*list, ", ");
    *length = strcspn(*list, ", ");
    return *length > 0;
}

/* An Origin header is only a scheme and an authority, so nothing else could ever match. */
static bool are_origins(const char *list)
{
    for (size_t length = 0; td_next_in_list(&list, &length); list += length) {
        size_t scheme = strcspn(list, ":, ");
        const char *authority = list + scheme + 3;
        if (scheme == 0 || length <= scheme + 3 || strncmp(list + scheme, "://", 3) != 0 ||
            authority + strcspn(authority, "/*?#, ") != list + length)
            return false;
    }
    return true;
}

static bool names_self_tests(const char *text)
{
    bool known = !strcmp(text, "all") || !strcmp(text, "none");
    for (int i = 0; i < TD_SELF_TEST_COUNT; i++)
        known |= !strcmp(text, td_self_test_name(i));
    return known;
}

static bool parse_compile_mode(const char *text, td_compile_mode *mode)
{
    static const char *const names[] = {
        [TD_COMPILE_AUTO] = "auto", [TD_COMPILE_ALWAYS] = "always", [TD_COMPILE_NEVER] = "never"};
    for (*mode = 0; *mode < TD_COUNT_OF(names); ++*mode) {
        if (!strcmp(text, names[*mode]))
            return true;
    }
    return false;
}

static bool in_range(const setting *row, const int64_t *value)
{
    return *value >= row->lowest && *value <= row->highest;
}

/* `source` is the flag or the variable that gave `text`. */
static td_status assign(const setting *row, const char *source, const char *text,
                        td_settings *settings, td_error *error)
{
    const td_status bad = TD_INVALID_PARAMETER;
    void *field = (char *)settings + row->offset;
    if (*text == '\0')
        return td_fail(error, bad, "%s needs a value", source);

    if (row->kind == TOKEN && !td_is_visible_ascii(text))
        return td_fail(error, bad, "%s must be printable ASCII with no spaces", source);
    if (row->kind == ORIGINS && !are_origins(text))
        return td_fail(error, bad,
                       "%s must list origins such as https://app.example, with no path or "
                       "wildcard, not '%s'",
                       source, text);
    if (row->kind == SELF_TEST && !names_self_tests(text))
        return td_fail(error, bad,
                       "%s must be all, none, transfer or an engine such as map, not '%s'", source,
                       text);
    if (row->kind == COMPILE_MODE && !parse_compile_mode(text, field))
        return td_fail(error, bad, "%s must be auto, always or never, not '%s'", source, text);
    if (row->kind == LEVEL && !parse_level(text, field))
        return td_fail(error, bad, "%s must be debug, info, warn or error, not '%s'", source, text);
    if (row->kind == SWITCH && !parse_switch(text, field))
        return td_fail(error, bad, "%s must be true or false, not '%s'", source, text);
    if (row->kind == COUNT && !(td_parse_count(text, field) && in_range(row, field)))
        return td_fail(error, bad,
                       "%s must be a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
                       source, row->lowest, row->highest, text);
    if (row->kind == SIZE && !(td_parse_size(text, field) && in_range(row, field)))
        return td_fail(error, bad,
                       "%s must be a size such as 512M or 4G, of %" PRId64
                       " bytes or more, not '%s'",
                       source, row->lowest, text);
    if (row->kind == DURATION && !td_parse_duration(text, field))
        return td_fail(error, bad, "%s must be a positive number of seconds, not '%s'", source,
                       text);
    if (row->kind == DELAY && !td_parse_delay(text, field))
        return td_fail(error, bad, "%s must be 0 or more seconds, not '%s'", source, text);
    if (row->kind == TEXT || row->kind == PLACE || row->kind == TOKEN || row->kind == ORIGINS ||
        row->kind == SELF_TEST)
        *(const char **)field = text;
    return TD_OK;
}

/* Flags. */

static td_status find_flag(const char *argument, size_t *number, td_error *error)
{
    char flag[LONGEST_NAME];
    snprintf(flag, sizeof flag, "%.*s", (int)strcspn(argument, "="), argument);

    td_suggestion suggestion = {.typed = flag};
    for (*number = 0; *number < SETTING_COUNT; ++*number) {
        if (!strcmp(flag, all_settings[*number].flag))
            return TD_OK;
        td_suggestion_offer(&suggestion, all_settings[*number].flag);
    }
    flag[strcspn(flag, " ")] = '\0'; /* do not quote a value, which may hold a password */
    return td_fail(error, TD_INVALID_PARAMETER,
                   "there is no flag %s; did you mean %s? --help lists them all", flag,
                   suggestion.nearest);
}

/* Stores each flag's value in `given`. If a flag is repeated, the last one wins. */
static td_status read_flags(int argc, char *const *argv, td_settings *settings,
                            const char *given[static SETTING_COUNT], td_error *error)
{
    for (int i = settings->command == TD_SERVE ? 1 : 2; i < argc; i++) {
        if (argv[i][0] != '-' && settings->command == TD_BACKUP && !settings->target) {
            settings->target = argv[i];
            continue;
        }
        if (argv[i][0] != '-')
            return td_fail(
                error, TD_INVALID_PARAMETER, "argument %d is neither a flag nor a flag's value; %s",
                i, settings->command == TD_VERIFY ? "name the store with --store" : "see --help");
        size_t number = 0;
        TD_TRY(find_flag(argv[i], &number, error));

        const char *equals = strchr(argv[i], '=');
        if (equals)
            given[number] = equals + 1;
        else if (all_settings[number].kind == SWITCH)
            given[number] = "true";
        else if (i + 1 < argc && strncmp(argv[i + 1], "--", 2) != 0)
            given[number] = argv[++i];
        else
            given[number] = "";
    }
    return TD_OK;
}

/*
 * An overridden variable is not read. An empty one counts as unset, except for the store: a replica
 * whose URL went missing must not start on a local folder.
 */
static td_status resolve(const setting *row, const char *given, td_settings *settings,
                         td_error *error)
{
    if (given)
        return assign(row, row->flag, given, settings, error);
    variable_name variable = variable_of(row);
    const char *inherited = getenv(variable.text);
    if (inherited && (*inherited || row->kind == PLACE))
        return assign(row, variable.text, inherited, settings, error);
    return row->fallback ? assign(row, row->flag, row->fallback, settings, error) : TD_OK;
}

td_status td_settings_read(int argc, char *const *argv, td_settings *settings, td_error *error)
{
    *settings = (td_settings){.threads = td_min(td_host_cpus(), MAX_THREADS),
                              .max_memory = (int64_t)(td_host_memory() / 4 * 3)};
    for (int i = 1; i < argc; i++) {
        settings->help |= !strcmp(argv[i], "--help") || !strcmp(argv[i], "-h");
        settings->version |= !strcmp(argv[i], "--version");
    }
    if (settings->help || settings->version)
        return TD_OK;

    const char *given[SETTING_COUNT] = {0};
    const char *first = argc > 1 ? argv[1] : "";
    settings->command = !strcmp(first, "backup")   ? TD_BACKUP
                        : !strcmp(first, "verify") ? TD_VERIFY
                                                   : TD_SERVE;
    TD_TRY(read_flags(argc, argv, settings, given, error));
    if (settings->command == TD_BACKUP && !(settings->target && *settings->target))
        return td_fail(error, TD_INVALID_PARAMETER, "backup needs the name of a new folder");
    for (size_t i = 0; i < SETTING_COUNT; i++)
        TD_TRY(resolve(&all_settings[i], given[i], settings, error));
    if (td_uses_tokens(settings) && settings->no_auth)
        return td_fail(error, TD_INVALID_PARAMETER,
                       "%s and --no-auth contradict each other; give only one",
                       settings->token ? "--token" : "--tokens-file");
    if (!settings->tls_cert != !settings->tls_key)
        return td_fail(error, TD_INVALID_PARAMETER, "HTTPS needs both --tls-cert and --tls-key");
    return TD_OK;
}

static void print_flag(FILE *out, const setting *row)
{
    const int summary_column = 29;
    int used = fprintf(out, "  %s %s", row->flag, row->placeholder ? row->placeholder : "");
    fprintf(out, "%*s%s", summary_column - used, "", row->summary);
    if (row->fallback)
        fprintf(out, " (default: %s)", row->fallback);
    fputc('\n', out);
}

void td_settings_print_help(FILE *out)
{
    fputs(
        "Usage: tensord [FLAG...]\n"
        "       tensord backup FOLDER [FLAG...]\n"
        "       tensord verify [FLAG...]\n\n"
        "Serves tensor storage and compute over HTTP. `backup` copies the store to a new folder,\n"
        "and `verify` checks its checksums; both work while it is being served.\n\n",
        out);
    for (size_t i = 0; i < SETTING_COUNT; i++)
        print_flag(out, &all_settings[i]);
    print_flag(out, &(setting){.flag = "--help", .summary = "print this and exit"});
    print_flag(out, &(setting){.flag = "--version", .summary = "print the version and exit"});
    fputs("\nEach setting is also a variable, such as TENSORD_MAX_MEMORY; the flag wins.\n"
          "A SIZE is in bytes, or ends in K, M, G or T.\n",
          out);
}
