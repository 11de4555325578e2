// Compiles for an emulated target, with the program that CXX names, or c++.
#ifndef TILEWRIGHT_RTC_HOST_COMPILER_HPP
#define TILEWRIGHT_RTC_HOST_COMPILER_HPP

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "tilewright/rtc/program.hpp"
#include "tilewright/rtc/system.hpp"

namespace tw::rtc {

class HostCompiler final : public Compiler {
 public:
  explicit HostCompiler(const std::string& without_cxx = "c++") {
    std::istringstream words(detail::environment("CXX"));
    for (std::string word; words >> word;) command_.push_back(word);
    if (command_.empty()) command_.push_back(without_cxx);
    for (const std::string& word : command_) version_ += word + "\n";  // CXX may hold flags
    version_ += run({"--version"}, Scratch());
  }

  std::string version() const override { return version_; }
  std::string path() const override { return command_[0]; }

  std::string compile(const Program& program) const override {
    check_header_names(program);
    const Scratch scratch;
    for (const auto& [name, text] : program.headers) scratch.put("include/" + name, text);
    scratch.put("kernel.cpp", program.source);
    std::vector<std::string> arguments = program.options;
    arguments.insert(arguments.end(), {"-I", scratch.path / "include", scratch.path / "kernel.cpp",
                                       "-o", scratch.path / "kernel.so"});
    run(arguments, scratch);
    return detail::read_file(scratch.path / "kernel.so");
  }

 private:
  struct Scratch {
    Scratch() {
      std::string name = std::filesystem::temp_directory_path() / "tilewright-XXXXXX";
      if (!mkdtemp(name.data())) throw Error(TW_FAILED, name + ": " + std::strerror(errno));
      path = name;
    }
    Scratch(const Scratch&) = delete;
    ~Scratch() {
      std::error_code ignored;
      std::filesystem::remove_all(path, ignored);
    }

    void put(const std::string& name, const std::string& text) const {
      std::filesystem::create_directories((path / name).parent_path());
      if (!detail::write_file(path / name, text))
        throw Error(TW_FAILED, "cannot write " + (path / name).string());
    }

    std::filesystem::path path;
  };

  // Returns what the compiler printed.
  std::string run(std::vector<std::string> arguments, const Scratch& scratch) const {
    arguments.insert(arguments.begin(), command_.begin(), command_.end());
    std::vector<char*> words;
    for (std::string& argument : arguments) words.push_back(argument.data());
    words.push_back(nullptr);

    const std::filesystem::path log = scratch.path / "log";
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 1, log.c_str(), O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_adddup2(&actions, 1, 2);
    pid_t child;
    const int error = posix_spawnp(&child, words[0], &actions, nullptr, words.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error) {
      throw MissingCompiler("cannot run " + command_[0] + ": " + std::strerror(error) +
                            "; install g++ 12 or later, or set CXX");
    }

    int status = -1;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    if (status != 0) throw CompileError(command_[0] + " failed:\n" + detail::read_file(log));
    return detail::read_file(log);
  }

  std::vector<std::string> command_;
  std::string version_;
};

}  // namespace tw::rtc

#endif
