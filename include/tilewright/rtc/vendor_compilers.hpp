// hiprtc and NVRTC, opened on first use. Neither needs a GPU or a vendor's header.
#ifndef TILEWRIGHT_RTC_VENDOR_COMPILERS_HPP
#define TILEWRIGHT_RTC_VENDOR_COMPILERS_HPP

#include <memory>

#include "tilewright/rtc/program.hpp"
#include "tilewright/rtc/system.hpp"

namespace tw::rtc {

// The two have the same functions, under different prefixes.
class VendorCompiler : public Compiler {
 public:
  std::string version() const override {
    int major = 0, minor = 0;
    call("Version", &major, &minor);
    // The numbers stay the same over many releases, so the file counts too.
    return std::to_string(major) + "." + std::to_string(minor) + " " + detail::fingerprint(path_);
  }

  std::string path() const override { return path_; }

  std::string compile(const Program& program) const override {
    check_header_names(program);
    std::vector<const char*> names, texts, options;
    for (const auto& [name, text] : program.headers) {
      names.push_back(name.c_str());
      texts.push_back(text.c_str());
    }
    void* handle = nullptr;
    expect(call("CreateProgram", &handle, program.source.c_str(), "kernel.cpp",
                static_cast<int>(names.size()), texts.data(), names.data()));
    const auto destroy = [this](void* created) { call("DestroyProgram", &created); };
    const std::unique_ptr<void, decltype(destroy)> owner(handle, destroy);

    const std::string architecture = architecture_option(program.architecture);
    options.push_back(architecture.c_str());
    for (const std::string& option : program.options) options.push_back(option.c_str());
    if (call("CompileProgram", handle, static_cast<int>(options.size()), options.data()) != 0) {
      throw CompileError(prefix_ + " cannot compile for " + program.architecture + ":\n" +
                         fetch(handle, "ProgramLog").c_str());
    }
    return fetch(handle, product_);
  }

 protected:
  // It is looked for in the variable's prefix, on the loader's path, and then in `roots`.
  VendorCompiler(const std::string& prefix, const char* product, const char* variable,
                 std::vector<std::string> roots, const std::vector<std::string>& versions,
                 const char* advice)
      : prefix_(prefix), product_(product) {
    std::vector<std::string> names;
    roots.insert(roots.begin(), {detail::environment(variable), std::string()});
    for (const std::string& root : roots) {
      for (const std::string& version : versions) {
        const std::string file = "lib" + prefix + ".so" + version;
        names.push_back(root.empty() ? file : root + "/lib/" + file);
        if (!root.empty()) names.push_back(root + "/lib64/" + file);
      }
    }
    library_ = detail::open_first(names);
    Dl_info info;
    if (!library_ || !dladdr(dlsym(library_, (prefix + "Version").c_str()), &info)) {
      throw MissingCompiler("cannot open lib" + prefix + ".so: " + advice);
    }
    path_ = info.dli_fname;
  }

  ~VendorCompiler() = default;

  virtual std::string architecture_option(const std::string& architecture) const = 0;

  std::filesystem::path path_;

 private:
  template <class... Arguments>
  int call(const std::string& name, Arguments... arguments) const {
    return detail::call(library_, prefix_ + name, arguments...);
  }

  void expect(int result) const {
    if (result == 0) return;
    throw Error(TW_FAILED, detail::call<const char*>(library_, prefix_ + "GetErrorString", result));
  }

  std::string fetch(void* handle, const std::string& what) const {
    size_t bytes = 0;
    expect(call("Get" + what + "Size", handle, &bytes));
    std::string content(bytes, '\0');
    if (bytes) expect(call("Get" + what, handle, content.data()));
    return content;
  }

  std::string prefix_, product_;
  void* library_;
};

class Hiprtc final : public VendorCompiler {
 public:
  Hiprtc()
      : VendorCompiler("hiprtc", "Code", "ROCM_PATH", {"/opt/rocm"}, {".7", ".6", ""},
                       "install ROCm 6.3 or later, and set ROCM_PATH") {}

  std::string version() const override {
    std::string text = VendorCompiler::version();
    for (const char* name : kComgr) text += "\n" + detail::fingerprint(path_.parent_path() / name);
    for (const char* name : {"HIPRTC_COMPILE_OPTIONS_APPEND", "HIPRTC_LINK_OPTIONS_APPEND",
                             "AMD_COMGR_DRIVER_OPTIONS_APPEND"}) {
      text += "\n" + detail::environment(name);
    }
    return text;
  }

 private:
  // The compiler behind hiprtc, which creating a program has loaded.
  static constexpr const char* kComgr[] = {"libamd_comgr.so.3", "libamd_comgr.so.2"};

  // hiprtc crashes on an architecture that it does not know, so its compiler is asked first.
  std::string architecture_option(const std::string& architecture) const override {
    void* comgr = detail::open_first({kComgr[0], kComgr[1]}, RTLD_NOLOAD);
    if (!comgr) throw Error(TW_FAILED, path_.string() + " has not loaded libamd_comgr");
    uint64_t metadata = 0;
    const std::string isa = "amdgcn-amd-amdhsa--" + architecture;
    if (detail::call(comgr, "amd_comgr_get_isa_metadata", isa.c_str(), &metadata) != 0) {
      throw Error(TW_UNSUPPORTED, path_.string() + " does not know " + architecture +
                                      "; use a later ROCm, or build ahead of time");
    }
    detail::call(comgr, "amd_comgr_destroy_metadata", metadata);
    return "--offload-arch=" + architecture;
  }
};

class Nvrtc final : public VendorCompiler {
 public:
  explicit Nvrtc(const std::vector<std::string>& more_roots = {})
      : VendorCompiler(
            "nvrtc", "CUBIN", "CUDA_PATH", roots_with(more_roots), {".13", ".12", ""},
            "install CUDA and set CUDA_PATH; for Python, pip install nvidia-cuda-nvrtc will do") {
    // NVRTC opens this one by its bare name, which fails in a folder that the loader does not
    // search.
    const std::string numbers = version();
    const std::string name = "libnvrtc-builtins.so." + numbers.substr(0, numbers.find(' '));
    detail::open_first({path_.parent_path() / name});
  }

 private:
  static std::vector<std::string> roots_with(std::vector<std::string> more) {
    more.insert(more.begin(), "/usr/local/cuda");
    return more;
  }

  std::string architecture_option(const std::string& architecture) const override {
    return "--gpu-architecture=" + architecture;
  }
};

}  // namespace tw::rtc

#endif
