# The MMA atom of a probe. `row` is the RowAtom of `plain`.
version: 1
includes: [tilewright/device/tiles.hpp]
axes:
  atom: [plain, row, warpgroup, vector]
  size: [large, small]
derived:
  instruction: target.large_instruction[dtype] if size == 'large' else target.small_instruction[dtype]
  threads: 4 * target.wave_size
  wave_rows: 16 if atom == 'warpgroup' else 32
launch:
  threads: threads
