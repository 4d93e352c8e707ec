#include "cli/result_reader.h"

#include "loop/verdict_names.h"

#include <string.h>

static bool check(json_t *result, leakloop_verdict *verdict, text *error) {
    json_error_t fault;
    json_int_t format;
    const char *name, *spelled;
    if (json_unpack_ex(result, &fault, 0, "{s:I}", "format", &format) == 0 &&
        format != RESULT_FORMAT) {
        text_format(error, "it has format %lld, and this leakloop reads format %d",
                    (long long)format, RESULT_FORMAT);
        return false;
    }
    if (json_unpack_ex(result, &fault, 0, "{s:I, s:s, s:s}", "format", &format, "name", &name,
                       "verdict", &spelled) != 0) {
        text_add_printable(error, fault.text);
        return false;
    }
    for (int each = 0; each < VERDICTS; each++) {
        if (strcmp(spelled, verdict_name((leakloop_verdict)each)) == 0) {
            *verdict = (leakloop_verdict)each;
            return true;
        }
    }
    text_add_quoted(error, spelled);
    text_add(error, " is not a verdict");
    return false;
}

json_t *result_read(const char *path, leakloop_verdict *verdict, text *error) {
    json_error_t fault;
    json_t *result = json_load_file(path, 0, &fault);
    if (!result) {
        text_add_printable(error, fault.text);
    } else if (!check(result, verdict, error)) {
        json_decref(result);
        return NULL;
    }
    return result;
}
