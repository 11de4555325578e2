// The parser of tuning files as a module of its own, which tuning/tuning_file.py compiles and
// loads.
#include "tuning_file.hpp"

namespace tuning_file = tw::host::tuning_file;

// `cells` holds where the key's four cells and the id start in the text, and where they end.
using Visitor = void (*)(const int64_t* cells, int32_t rank, int32_t splits, double microseconds);

// Returns null, or else why the text is ill formed at `line`.
extern "C" const char* read_tuning(const char* text, size_t bytes, Visitor visit, int32_t* line) {
  const auto fault = tuning_file::parse({text, bytes}, [&](const tuning_file::Result& result) {
    int64_t cells[10], *next = cells;
    for (const auto cell : {result.device, result.target, result.problem, result.mode, result.id}) {
      *next++ = cell.data() - text;
      *next++ = cell.data() + cell.size() - text;
    }
    visit(cells, result.rank, result.splits, result.microseconds);
  });
  *line = fault.line;
  return fault.why;
}
