#include "symbols/answers.h"

#include "base/files.h"
#include "base/handles.h"
#include "base/hash.h"
#include "symbols/debug_file.h"
#include "symbols/lines.h"
#include "symbols/types.h"
#include "symbols/wire.h"

/* By a hash of path and version. */
static handles files = {.record_size = sizeof(debug_file)};

void reply_add(const reply *reply, answer answer) {
    answer.kind = reply->query->kind;
    answer.query = reply->index;
    wire_add_answer(reply->message, &answer);
}

static void close_file(uint64_t key, void *record, void *context) {
    (void)key;
    (void)context;
    debug_file *file = record;
    symbol_table_release(&file->symbols);
    if (file->session) {
        dw->dwfl_end(file->session);
    }
}

void answers_close_files(void) {
    types_forget();
    places_forget();
    lines_forget();
    handles_each(&files, close_file, NULL);
    handles_release(&files);
}

static debug_file *lasting_file(const query *query) {
    uint64_t key = hash_add_string(query->version, query->path);
    debug_file *file = handles_find(&files, key);
    if (!file && !(file = handles_add(&files, key))) {
        libdw_give_up();
    }
    return file;
}

static void answer_variable(debug_file *file, const reply *reply) {
    symbol_kind kind = reply->query->kind == QUERY_GLOBAL ? SYMBOL_GLOBAL : SYMBOL_THREAD_LOCAL;
    symbol found = symbol_table_find(&file->symbols, reply->query->offset, kind);
    if (found.name) {
        reply_add(reply, (answer){.symbol = found});
    }
}

static void answer_type(debug_file *file, const reply *reply) {
    const query *query = reply->query;
    Dwarf_Die type;
    if (type_of_global(file->module, query->name, query->offset, query->size, &type)) {
        reply_add(reply, (answer){.type = type_keep(&type)});
    }
}

typedef struct task {
    reply reply;
    debug_file brief_file;
    query_fault fault;
} task;

static void carry_out(void *context) {
    static void (*const about_file[])(debug_file *, const reply *) = {
        [QUERY_PLACES] = answer_places,           [QUERY_GLOBAL] = answer_variable,
        [QUERY_THREAD_LOCAL] = answer_variable,   [QUERY_TYPE] = answer_type,
        [QUERY_LOCALS] = answer_locals,           [QUERY_ENTRIES] = answer_entries,
        [QUERY_INLINED_ENTRIES] = answer_entries,
    };
    task *task = context;
    const query *query = task->reply.query;
    if (query->kind == QUERY_FIELD) {
        answer_field(&task->reply);
    } else if (query->path && query->kind < sizeof about_file / sizeof *about_file &&
               about_file[query->kind]) {
        debug_file *file = query->is_brief ? &task->brief_file : lasting_file(query);
        if (!file->module && file_version(query->path) != query->version) {
            task->fault = LACKS_VERSION;
        } else if (!file->module && (file->module = libdw_open(query->path, &file->session))) {
            symbol_table_open(&file->symbols, file->module);
        }
        if (file->module) {
            about_file[query->kind](file, &task->reply);
        }
    }
}

static query_fault answer_one(reply reply) {
    size_t length = reply.message->length;
    task task = {.reply = reply};
    bool is_done = libdw_guard(carry_out, &task);
    close_file(0, &task.brief_file, NULL);
    if (!is_done) {
        reply.message->length = length;
    }
    if (!is_done && !reply.query->is_brief) {
        answers_close_files();
    }
    return is_done ? task.fault : LACKS_ROOM;
}

query_fault answers_give(const char *own_path, const text *queries, text *answers) {
    if (!libdw_load(own_path)) {
        return libdw_has_room(0) ? LACKS_LIBDW : LACKS_ROOM;
    }
    query_fault fault = NO_FAULT;
    reader reader = reader_of(queries);
    query query;
    for (reply reply = {&query, 0, answers}; wire_read_query(&reader, &query); reply.index++) {
        /* Other files may have taken the room, and are closed by the second try. */
        bool had_files = files.count > 0;
        query_fault own = answer_one(reply);
        own = own == LACKS_ROOM && had_files ? answer_one(reply) : own;
        fault = own ? own : fault;
    }
    if (answers->cut_short) {
        text_release(answers);
        return LACKS_ROOM;
    }
    return fault;
}
