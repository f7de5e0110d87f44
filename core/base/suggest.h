/* "Did you mean": finds the known word nearest to a mistyped one. */
#pragma once

/* Start as {.typed = word}, offer every known word, then read `nearest`. */
typedef struct td_suggestion {
    const char *typed;
    const char *nearest; /* NULL until a word is offered */
    int distance;        /* edits from `typed` to `nearest` */
} td_suggestion;

void td_suggestion_offer(td_suggestion *suggestion, const char *known);
