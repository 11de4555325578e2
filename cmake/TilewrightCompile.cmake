# How kernels and host code are compiled. Reads the variables of tilewright_add_generated_library.
#
# No command holds the build folder's path where a compiler cache would hash it, so a build in a
# new folder hits the cache.

# Compiles `shards` of a target, each to ${work}/<slug>/<shard>.co.
function(_tilewright_compile_shards slug shards)
  _tilewright_from_binary_dir("${sources}" near_sources)
  set(compile ${compile_${slug}} "-I${root}/include" "-I${near_sources}/src/ops" "-I${root}/ops")
  list(GET compile 0 compiler)
  set(backend ${backend_${slug}})
  if(backend STREQUAL "emulator")
    # Emulated kernels are host code, so flags such as -fsanitize=address reach them.
    separate_arguments(host_flags NATIVE_COMMAND "${CMAKE_CXX_FLAGS}")
    separate_arguments(driver_words NATIVE_COMMAND "${CMAKE_CXX_COMPILER_ARG1}")
    list(POP_FRONT compile)
    # No cache takes a compile that also links.
    list(TRANSFORM compile REPLACE "^-shared$" "-c")
    set(compile "${compiler}" ${driver_words} ${compile} ${host_flags})
    if(CMAKE_CXX_FLAGS MATCHES "(^| )-g")
      list(APPEND compile "-ffile-prefix-map=${CMAKE_CURRENT_BINARY_DIR}=.")
    endif()
    set(link "${compiler}" ${driver_words} -shared ${host_flags})
  endif()
  _tilewright_launcher(${backend} launcher)
  set(watch ${in_slot} sh "${root}/cmake/compile_shard.sh")
  file(MAKE_DIRECTORY "${work}/${slug}")

  foreach(shard IN LISTS shards)
    set(source "${near_sources}/src/kernels/${slug}/${shard}.hpp")
    set(object "CMakeFiles/${name}.tilewright/${slug}/${shard}.co")
    # The object gets its name last, so a build that is killed leaves no part of one.
    set(compiled "${object}.o")
    set(list_headers -MD -MF "${object}.d" -MT "${object}")
    set(finish COMMAND mv "${compiled}" "${object}")
    if(backend STREQUAL "hip")
      # clang 22's driver drops -MD from a device-only compile, and a cache does not restore a file
      # that only -Xclang names. So the preprocessor lists the headers, without the launcher.
      set(list_headers "")
      list(PREPEND finish COMMAND ${compile} -E -w -Qunused-arguments "${source}" -o /dev/null
           -Xclang -dependency-file -Xclang "${object}.d" -Xclang -MT -Xclang "${object}")
    elseif(backend STREQUAL "emulator")
      set(finish COMMAND ${link} "${compiled}" -o "${object}.so"
                 COMMAND mv "${object}.so" "${object}")
    endif()
    add_custom_command(
      OUTPUT "${work}/${slug}/${shard}.co"
      COMMAND ${watch} "${source}" "${object}"
              ${launcher} ${compile} ${list_headers} "${source}" -o "${compiled}"
      ${finish}
      DEPENDS "${sources}/src/kernels/${slug}/${shard}.hpp" "${compiler}"
      DEPFILE "${object}.d"
      ${in_pool}
      COMMENT "Compiling ${slug}/${shard}"
      VERBATIM)
  endforeach()
endfunction()

# The language's own launcher if there is one, else that of C++.
function(_tilewright_launcher backend result)
  string(TOUPPER "CMAKE_${backend}_COMPILER_LAUNCHER" own)
  if(DEFINED ${own})
    set(${result} "${${own}}" PARENT_SCOPE)
  elseif(DEFINED ENV{${own}})
    set(${result} "$ENV{${own}}" PARENT_SCOPE)
  else()
    set(${result} "${CMAKE_CXX_COMPILER_LAUNCHER}" PARENT_SCOPE)
  endif()
endfunction()

# A relative path, unless a symbolic link would make its `..` lead elsewhere.
function(_tilewright_from_binary_dir path result)
  file(REAL_PATH "${CMAKE_CURRENT_BINARY_DIR}" real_binary_dir)
  file(REAL_PATH "${path}" real_path)
  file(RELATIVE_PATH as_spelt "${CMAKE_CURRENT_BINARY_DIR}" "${path}")
  file(RELATIVE_PATH as_found "${real_binary_dir}" "${real_path}")
  if(as_spelt STREQUAL as_found)
    string(REGEX REPLACE "/$" "" path "./${as_spelt}")
  endif()
  set(${result} "${path}" PARENT_SCOPE)
endfunction()

# Compiled once, however many libraries a project has.
function(_tilewright_add_runtime)
  if(NOT TARGET tilewright_runtime)
    set(runtime_sources backends.cpp interface.cpp)
    list(TRANSFORM runtime_sources PREPEND "${root}/runtime/units/")
    add_library(tilewright_runtime OBJECT ${runtime_sources})
    _tilewright_configure_host_code(tilewright_runtime)
  endif()
  # Libraries differ in these only if a spec brings a planner of its own.
  if(NOT TARGET tilewright_planners_${planners_id})
    add_library(tilewright_planners_${planners_id} OBJECT "${sources}/src/planners.cpp")
    _tilewright_configure_host_code(tilewright_planners_${planners_id})
    target_include_directories(tilewright_planners_${planners_id} PRIVATE
      "${sources}/src" "${sources}/src/ops" "${root}/ops")
  endif()
endfunction()

function(_tilewright_configure_host_code target)
  target_include_directories(${target} PRIVATE "${root}/include" "${root}/runtime")
  target_compile_features(${target} PRIVATE cxx_std_17)
  # Launch overhead matters even in a project that names no build type.
  target_compile_options(${target} PRIVATE "$<$<STREQUAL:$<CONFIG>,>:-O2>")

  # The folder that differs from one build to the next.
  set(folder "${CMAKE_BINARY_DIR}")
  cmake_path(IS_PREFIX sources "${folder}" NORMALIZE builds_inside_sources)
  if(builds_inside_sources)
    set(folder "${sources}")
  endif()
  # Only debug information would hold it, and sccache hashes this option.
  set(has_debug_info "$<CONFIG:Debug,RelWithDebInfo>")
  if(CMAKE_CXX_FLAGS MATCHES "(^| )-g")
    set(has_debug_info 1)
  endif()
  target_compile_options(${target} PRIVATE "$<${has_debug_info}:-ffile-prefix-map=${folder}=.>")
  set(launcher ${CMAKE_CXX_COMPILER_LAUNCHER})
  if(launcher AND NOT target STREQUAL "tilewright_runtime" AND NOT folder MATCHES "[$]")
    # CMake names the generated sources by absolute paths. ccache would expand a $.
    list(PREPEND launcher env "CCACHE_BASEDIR=${folder}")
  endif()
  list(PREPEND launcher ${in_slot})
  set_target_properties(${target} PROPERTIES
    CXX_COMPILER_LAUNCHER "${launcher}" JOB_POOL_COMPILE tilewright
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()
