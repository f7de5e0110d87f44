#include "core/base/suggest.h"

#include "core/base/checked.h"

#include <ctype.h>
#include <string.h>

enum { LONGEST_COMPARED = 64 };

/* Levenshtein distance, ignoring case. */
static int edit_distance(const char *a, const char *b)
{
    size_t a_length = strnlen(a, LONGEST_COMPARED);
    size_t b_length = strnlen(b, LONGEST_COMPARED);
    int row[LONGEST_COMPARED + 1];
    for (size_t j = 0; j <= b_length; j++)
        row[j] = (int)j;

    for (size_t i = 0; i < a_length; i++) {
        int diagonal = row[0]++;
        for (size_t j = 0; j < b_length; j++) {
            int replaced =
                diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j]));
            diagonal = row[j + 1];
            row[j + 1] = (int)td_min(replaced, td_min(row[j], row[j + 1]) + 1);
        }
    }
    return row[b_length];
}

void td_suggestion_offer(td_suggestion *suggestion, const char *known)
{
    int distance = edit_distance(suggestion->typed, known);
    if (!suggestion->nearest || distance < suggestion->distance) {
        suggestion->nearest = known;
        suggestion->distance = distance;
    }
}
