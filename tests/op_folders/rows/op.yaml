# Between them, these ops use all that the generic planner offers.
version: 1
name: rows
ops:
  # y = the sum of x * codes over the first length[0] columns, and negated = -y.
  prefix_dot:
    leading: [outer, rows]
    arguments:
      codes: {input: [columns], dtype: f8, optional: true}
      x: {input: [outer, rows, columns], strided: true}
      length: {input: [1], dtype: i32}
      negate: {scalar: i64, default: 0}
      y: {output: [outer, rows], dtype: f32, strided: true}
      negated: {output: [outer, rows], dtype: f32, when: negate}
    schedule: {splits: 1, span: 0}
    helpers: {widen: before, finish: after}
    flops: 2 * outer * rows * columns
    bytes: outer * rows * columns * sizeof(dtype)
    frontend: frontend.py:prefix_dot
    reference: reference.py:prefix_dot
    test_data: reference.py:prefix_dot_inputs
    tolerance: 1e-4
    cases:
      - {rows: 3, columns: 700, negate: 1}
  box_copy:
    arguments:
      x: {input: [batch, rows, columns], strided: true}
      y: {output: [batch, rows, columns]}
    reference: reference.py:box_copy
    cases:
      - {batch: 2, rows: 37, columns: 200}
  # y = x, or -x, as f32. A problem of bytes has them in pairs, of which the first counts.
  as_f32:
    arguments:
      x: {input: ["count if format == 'plain' else 2 * count"], dtype: {format: {bytes: u8}}}
      like: {input: [count]}
      format: {scalar: [plain, bytes], default: plain}
      sign: {scalar: [plus, minus], default: plus}
      y: {output: [count], dtype: f32}
    needs: {decode: false, doubling: format == 'bytes'}
    frontend: frontend.py:as_f32
    reference: reference.py:as_f32
    cases:
      - {count: 70, format: bytes, sign: minus}
  decode:
    arguments:
      e4m3: {input: [count]}
      e5m2: {input: [count], dtype: bf8}
      y: {output: [2, count], dtype: f32}
    reference: reference.py:decode
