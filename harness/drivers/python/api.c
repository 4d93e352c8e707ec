#include "drivers/python/api.h"

#include "base/loaded.h"

static python_functions api;

const python_functions *python_api(void) {
    if (!api.call) {
        api = (python_functions){.call = program_definition("PyObject_CallNoArgs"),
                                 .release = program_definition("Py_DecRef"),
                                 .length_of = program_definition("PyObject_Size"),
                                 .item_of_list = program_definition("PyList_GetItem"),
                                 .item_of_tuple = program_definition("PyTuple_GetItem"),
                                 .set_item = program_definition("PyList_SetItem"),
                                 .new_list = program_definition("PyList_New"),
                                 .append = program_definition("PyList_Append"),
                                 .is_subtype = program_definition("PyType_IsSubtype"),
                                 .retain = program_definition("Py_IncRef"),
                                 .tuple_type = program_definition("PyTuple_Type"),
                                 .none = program_definition("_Py_NoneStruct"),
                                 .take_gil = program_definition("PyGILState_Ensure"),
                                 .give_gil = program_definition("PyGILState_Release"),
                                 .add_audit_hook = program_definition("PySys_AddAuditHook")};
    }
    bool is_whole = api.call && api.release && api.length_of && api.item_of_list &&
                    api.item_of_tuple && api.set_item && api.new_list && api.append &&
                    api.is_subtype && api.retain && api.tuple_type && api.none && api.take_gil &&
                    api.give_gil && api.add_audit_hook;
    return is_whole ? &api : NULL;
}

int python_call_for_effect(void *callable) {
    void *result = api.call(callable);
    api.release(result);
    return result ? 0 : -1;
}
