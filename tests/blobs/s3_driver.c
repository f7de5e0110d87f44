/*
 * Runs the S3 client for test_client.py: `s3_driver URL FOLDER`, with a command on each input line.
 *
 *   put KEY...                  stores the files of those names in the folder
 *   get KEY:OFFSET:SIZE...      writes such files, and prints each one's `received`
 *   delete KEY...
 *   list PAGE_SIZE              prints each object's age and key
 *   sweep PAGE_SIZE             deletes each object as it is visited
 *   crowd THREADS               has each thread put, get and compare objects of its own
 *   deadline MS, cancel MS      stop the next command after that long
 *   nonblocking                 marks the next command's job
 *
 * Each ends by printing `= STATUS SECONDS DETAIL`. The log goes to the standard error.
 */
#include "core/store/s3/s3.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_TRANSFERS = 256, MOST_THREADS = 32, GUARD_BYTES = 64, GUARD = 0xA5 };

static td_s3 *s3;
static td_job job;
static int64_t began_ns, ended_ns, cancel_after_ms;
static td_s3_transfer transfers[MOST_TRANSFERS];

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "s3_driver: %s\n", what);
    abort();
}

static void log_line(td_severity severity, const char *message)
{
    (void)severity;
    fprintf(stderr, "%s\n", message);
}

static const char *name_of(td_status status)
{
    static const char *const names[TD_STATUS_COUNT] = {
        [TD_OK] = "ok",
        [TD_INVALID_PARAMETER] = "invalid_parameter",
        [TD_DISK_FULL] = "disk_full",
        [TD_STORE_UNAVAILABLE] = "store_unavailable",
        [TD_DEADLINE_EXCEEDED] = "deadline_exceeded",
        [TD_CANCELLED] = "cancelled",
        [TD_WOULD_BLOCK] = "would_block",
    };
    return names[status] ? names[status] : "other";
}

static void report(td_status status, const td_error *error)
{
    printf("= %s %f %s\n", name_of(status), (double)(ended_ns - began_ns) / 1e9,
           status == TD_OK ? "" : error->detail);
    fflush(stdout);
}

static int64_t next_number(char **text, const char *separator)
{
    const char *word = strsep(text, separator);
    return word ? strtoll(word, NULL, 10) : 0;
}

/* Transfers. */

static void allocate(td_s3_transfer *transfer)
{
    transfer->data = malloc(transfer->size + GUARD_BYTES);
    require(transfer->data, "out of memory");
    memset(transfer->data, GUARD, transfer->size + GUARD_BYTES);
}

static void release(td_s3_transfer *transfer)
{
    const unsigned char *guard = (unsigned char *)transfer->data + transfer->size;
    for (int i = 0; i < GUARD_BYTES; i++)
        require(guard[i] == GUARD, "a buffer was overrun");
    free(transfer->data);
}

static void prepare(td_s3_transfer *transfer, char *word, bool loads)
{
    *transfer = (td_s3_transfer){0};
    snprintf(transfer->key, sizeof transfer->key, "%s", strsep(&word, ":"));
    transfer->offset = next_number(&word, ":");
    transfer->size = next_number(&word, ":");
    if (!loads) {
        allocate(transfer);
        return;
    }
    struct stat about;
    FILE *file = fopen(transfer->key, "rb");
    require(file && fstat(fileno(file), &about) == 0, "cannot open a file");
    transfer->size = about.st_size;
    allocate(transfer);
    require(fread(transfer->data, 1, transfer->size, file) == transfer->size, "cannot read a file");
    fclose(file);
}

static void save(const td_s3_transfer *transfer)
{
    printf("%" PRId64 "\n", transfer->received);
    size_t size = transfer->received < 0 ? 0 : transfer->received;
    FILE *file = fopen(transfer->key, "wb");
    require(file && fwrite(transfer->data, 1, size, file) == size, "cannot write a file");
    fclose(file);
}

typedef td_status transfer_function(td_s3 *s3, td_job *job, td_s3_transfer *all, size_t count);

static td_status run_transfers(transfer_function *function, char *words)
{
    size_t count = 0;
    while (words && count < MOST_TRANSFERS)
        prepare(&transfers[count++], strsep(&words, " "), function == td_s3_put);
    began_ns = td_now_ns();
    td_status status = function(s3, &job, transfers, count);
    ended_ns = td_now_ns();
    for (size_t i = 0; i < count; i++) {
        if (function == td_s3_get && status == TD_OK)
            save(&transfers[i]);
        release(&transfers[i]);
    }
    return status;
}

/* Listings. */

static td_status print_object(void *context, const char *key, int64_t age_seconds)
{
    (void)context;
    printf("%" PRId64 " %s\n", age_seconds, key);
    return TD_OK;
}

static td_status delete_object(void *context, const char *key, int64_t age_seconds)
{
    (void)context, (void)age_seconds;
    td_s3_transfer transfer = {0};
    snprintf(transfer.key, sizeof transfer.key, "%s", key);
    return td_s3_delete(s3, &job, &transfer, 1);
}

/* Threads. */

static void *round_trips(void *number)
{
    td_job own;
    td_job_init(&own, "", NULL);
    for (int round = 0; round < 4; round++) {
        char echo[32] = "";
        td_s3_transfer sent = {.size = sizeof echo};
        snprintf(sent.key, sizeof sent.key, "%d-%d", *(int *)number, round);
        td_s3_transfer read = sent;
        sent.data = sent.key;
        read.data = echo;
        require(td_s3_put(s3, &own, &sent, 1) == TD_OK, own.error.detail);
        require(td_s3_get(s3, &own, &read, 1) == TD_OK, own.error.detail);
        require(!strcmp(echo, sent.key), "a thread read another's object");
    }
    td_job_finish(&own);
    return NULL;
}

static td_status crowd(int64_t count)
{
    pthread_t threads[MOST_THREADS];
    int numbers[MOST_THREADS];
    require(count <= MOST_THREADS, "too many threads");
    for (int i = 0; i < count; i++) {
        numbers[i] = i;
        require(!pthread_create(&threads[i], NULL, round_trips, &numbers[i]), "no thread");
    }
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return TD_OK;
}

static void *cancel_later(void *unused)
{
    usleep(cancel_after_ms * 1000);
    td_job_cancel(&job);
    return unused;
}

/* Commands. */

static td_status run(const char *command, char *words)
{
    if (!strcmp(command, "put"))
        return run_transfers(td_s3_put, words);
    if (!strcmp(command, "get"))
        return run_transfers(td_s3_get, words);
    if (!strcmp(command, "delete"))
        return run_transfers(td_s3_delete, words);

    int64_t number = next_number(&words, " ");
    td_s3_visitor *visit = strcmp(command, "sweep") ? print_object : delete_object;
    began_ns = td_now_ns();
    td_status status =
        strcmp(command, "crowd") ? td_s3_list(s3, &job, number, visit, NULL) : crowd(number);
    ended_ns = td_now_ns();
    return status;
}

static void run_and_report(const char *command, char *words)
{
    pthread_t canceller;
    bool cancels = cancel_after_ms > 0;
    if (cancels)
        require(!pthread_create(&canceller, NULL, cancel_later, NULL), "no thread");
    td_status status = run(command, words);
    if (cancels)
        pthread_join(canceller, NULL);
    report(status, &job.error);
    td_job_finish(&job);
    td_job_init(&job, "", NULL);
    cancel_after_ms = 0;
}

static void obey(char *words)
{
    const char *command = strsep(&words, " ");
    if (!strcmp(command, "deadline"))
        job.deadline_ns = td_now_ns() + next_number(&words, " ") * 1000000;
    else if (!strcmp(command, "cancel"))
        cancel_after_ms = next_number(&words, " ");
    else if (!strcmp(command, "nonblocking"))
        job.nonblocking = true;
    else
        run_and_report(command, words);
}

int main(int count, char **arguments)
{
    static td_logger logger = {PTHREAD_MUTEX_INITIALIZER, log_line};
    require(count == 3 && chdir(arguments[2]) == 0, "usage: s3_driver URL FOLDER");
    td_job_init(&job, "", NULL);
    report(td_s3_open(arguments[1], &logger, &s3, &job.error), &job.error);

    char line[16384];
    while (s3 && fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = '\0';
        obey(line);
    }
    td_s3_close(s3);
    td_job_finish(&job);
    return 0;
}
