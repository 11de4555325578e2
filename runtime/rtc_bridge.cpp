// Run-time compilation for Python: tilewright/rtc.hpp behind C functions. It is no part of a
// generated library. codegen/tilewright/rtc/bridge.py builds and calls it.
#include "tilewright/rtc.hpp"

namespace {

using namespace tw::rtc;

enum Outcome { kDone, kFailed, kUnsupported, kCompileError, kMissingCompiler };

struct Text {
  const char* data;
  size_t size;
};

// Every function takes a list of texts, which starts with the cache's folder and size, and leaves
// one: its result, or what went wrong.
class Request {
 public:
  explicit Request(const Text* texts) : next_(texts), cache_(read_cache()) {}

  const Cache& cache() const { return cache_; }

  std::string text() {
    const Text& text = *next_++;
    return {text.data, text.size};
  }

  // A count, and then so many texts.
  std::vector<std::string> list() {
    std::vector<std::string> items(std::stoull(text()));
    for (std::string& item : items) item = text();
    return items;
  }

  tw_backend backend() { return static_cast<tw_backend>(std::stoi(text())); }

  const Compiler& compiler(tw_backend backend) { return compiler_for(backend, list()); }

 private:
  Cache read_cache() {
    const std::string folder = text(), max_bytes = text();
    return Cache(folder, max_bytes.empty() ? Cache::default_max_bytes() : std::stoull(max_bytes));
  }

  const Text* next_;
  Cache cache_;
};

template <class Body>
Outcome answer(const Text* texts, Text* reply, Body body) noexcept {
  static thread_local std::string kept;
  const auto leave = [&](Outcome outcome, std::string text) {
    kept = std::move(text);
    *reply = {kept.data(), kept.size()};
    return outcome;
  };
  try {
    return leave(kDone, body(Request(texts)));
  } catch (const CompileError& error) {
    return leave(kCompileError, error.what());
  } catch (const MissingCompiler& error) {
    return leave(kMissingCompiler, error.what());
  } catch (const tw::Error& error) {
    return leave(error.status == TW_UNSUPPORTED ? kUnsupported : kFailed, error.what());
  } catch (const std::exception& error) {
    return leave(kFailed, error.what());
  }
}

}  // namespace

#define TW_EXPORT extern "C" [[gnu::visibility("default")]]

TW_EXPORT int tw_rtc_compile(const Text* texts, Text* reply) {
  return answer(texts, reply, [](Request given) {
    Program program;
    program.backend = given.backend();
    const Compiler& compiler = given.compiler(program.backend);
    program.source = given.text();
    program.architecture = given.text();
    program.options = given.list();
    for (const std::string& name : given.list()) program.headers[name] = given.text();
    return compile(program, given.cache(), compiler);
  });
}

TW_EXPORT int tw_rtc_compiler_path(const Text* texts, Text* reply) {
  return answer(texts, reply, [](Request given) { return given.compiler(given.backend()).path(); });
}

// Makes sure that the cache holds this entry, and marks it as used.
TW_EXPORT int tw_rtc_keep(const Text* texts, Text* reply) {
  return answer(texts, reply, [](Request given) {
    const std::string key = given.text(), code = given.text();
    given.cache().get(key, [&] { return code; });
    return std::string();
  });
}
