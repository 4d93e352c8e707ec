/* The build puts formula.h, evaluate.h and arguments.h in front of this, and the host defines
 * MAX_RANK and GROUP_SIZE. Each kernel writes `count` results, however few work items it is given. */

#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void

KERNEL map(ulong count, map_arguments call, global float *out, global const float *a,
           global const float *b) {
    for (ulong item = get_global_id(0); item < count; item += get_global_size(0)) {
        ulong out_at = call.out.offset;
        ulong a_at = call.a.offset;
        ulong b_at = call.b.offset;
        ulong rest = item;
        for (ulong dim = call.rank; dim-- > 0;) {
            ulong index = rest % call.dims[dim];
            rest /= call.dims[dim];
            out_at += index * call.out.strides[dim];
            a_at += index * call.a.strides[dim];
            b_at += index * call.b.strides[dim];
        }
        out[out_at] = evaluate((formula)call.formula, a[a_at], b[b_at], call.k);
    }
}

KERNEL reduce(ulong count, reduce_arguments call, global float *out, global const float *in) {
    for (ulong item = get_global_id(0); item < count; item += get_global_size(0)) {
        ulong outer = item / call.inner / call.parts;
        ulong first = item / call.inner % call.parts * REDUCE_FAN_IN;
        ulong end = min(first + REDUCE_FAN_IN, call.length);
        global const float *line =
            in + call.in_offset + outer * call.length * call.inner + item % call.inner;
        float result = line[first * call.inner];
        for (ulong i = first + 1; i < end; i++) {
            float value = line[i * call.inner];
            result = call.reduction == REDUCE_MAX ? fmax(result, value) : result + value;
        }
        out[call.out_offset + item] = result / call.divisor;
    }
}

KERNEL matmul(ulong count, matmul_arguments call, global float *out, global const float *a,
              global const float *b) {
    for (ulong item = get_global_id(0); item < count; item += get_global_size(0)) {
        global const float *row = a + call.a.offset + item / call.columns * call.a.row_stride;
        global const float *column = b + call.b.offset + item % call.columns * call.b.column_stride;
        float sum = 0;
        for (ulong i = 0; i < call.depth; i++) {
            sum += row[i * call.a.column_stride] * column[i * call.b.row_stride];
        }
        out[call.out_offset + item] = sum;
    }
}
