/* The fields of a result file, said once for its writer and its reader. */
#ifndef LEAKLOOP_RESULT_FIELDS_H
#define LEAKLOOP_RESULT_FIELDS_H

#include "result/result.h"

/* What a value is in the struct, and in the file. */
typedef enum value_form {
    FORM_STRING,
    FORM_WHOLE, /* a double, as are the next */
    FORM_REAL,
    FORM_FLAG,
    FORM_UNIT,    /* a bool, and "bytes" or "objects" */
    FORM_VERDICT, /* its name */
    FORM_CAUSE,   /* a size_t, or NO_CAUSE */
    FORM_SAMPLE,  /* a meter_sample, and a pair */
    FORM_RECORD,
} value_form;

typedef struct value_type {
    value_form form;
    size_t size;
    const struct result_field *fields; /* of a record, up to one without a key */
} value_type;

typedef enum field_storage {
    AS_VALUE,
    AS_POINTER, /* which is NULL if the file has none */
    AS_LIST,    /* a pointer, and a count */
    AS_LABELS,  /* a list of loop_label, and an object */
} field_storage;

typedef struct result_field {
    const char *key;
    const value_type *type;
    size_t offset;
    bool is_optional; /* it is left out if it is empty; a record is if its first field is */
    field_storage storage;
    size_t count_offset;
} result_field;

/* The first two are of a loop_result. */
extern const value_type loop_type, unchecked_type, cause_type, frame_type;

#endif
