// What goes into a run-time compile.
#ifndef TILEWRIGHT_RTC_PROGRAM_HPP
#define TILEWRIGHT_RTC_PROGRAM_HPP

#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "tilewright/target.hpp"

namespace tw::rtc {

struct Program {
  std::string source;
  std::map<std::string, std::string> headers;  // by the name that #include uses
  std::vector<std::string> options;
  std::string architecture;
  tw_backend backend;
};

// The program of an instance or a helper. Append to its source to add a kernel of your own.
inline Program program_of(Target target, const std::string& id) {
  tw_source source;
  check(target.library, target.library->source(target.number, id.c_str(), &source));
  Program program{source.text, {}, {}, source.architecture, source.backend};
  for (int32_t i = 0; i < source.header_count; ++i) {
    program.headers[source.headers[i].name] = source.headers[i].text;
  }
  std::istringstream lines(source.options);
  for (std::string option; std::getline(lines, option);) program.options.push_back(option);
  return program;
}

// Its message holds the compiler's log.
struct CompileError : Error {
  explicit CompileError(const std::string& log) : Error(TW_FAILED, log) {}
};

struct MissingCompiler : Error {
  explicit MissingCompiler(const std::string& advice) : Error(TW_FAILED, advice) {}
};

class Compiler {
 public:
  // Differs between any two compilers that may give different code.
  virtual std::string version() const = 0;
  // Of its library, or its command.
  virtual std::string path() const = 0;
  virtual std::string compile(const Program& program) const = 0;

 protected:
  ~Compiler() = default;
};

// Compilers write headers to a folder, which a name must not lead out of.
inline void check_header_names(const Program& program) {
  for (const auto& [name, text] : program.headers) {
    if (name.empty() || name[0] == '/' || ("/" + name + "/").find("/../") != name.npos) {
      throw Error(TW_INVALID,
                  "a header's name is a relative path without '..', not '" + name + "'");
    }
  }
}

}  // namespace tw::rtc

#endif
