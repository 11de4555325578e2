# tilewright_add_library(<name> SPEC <file> [TARGETS <target>...])
#
# Generates at configure time, and defines the shared library <name>. The library, its packs and
# its manifest land in ${CMAKE_CURRENT_BINARY_DIR}/<name>. Without TARGETS, the targets are those of
# GPU_TARGETS, of CMAKE_HIP_ARCHITECTURES, or of the spec, whichever is set first.
function(tilewright_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "SPEC" "TARGETS")
  if(arg_UNPARSED_ARGUMENTS OR NOT arg_SPEC)
    message(FATAL_ERROR "Usage: tilewright_add_library(<name> SPEC <file> [TARGETS <target>...])")
  endif()
  foreach(usual GPU_TARGETS CMAKE_HIP_ARCHITECTURES)
    if(NOT arg_TARGETS AND ${usual})
      set(arg_TARGETS ${${usual}})
    endif()
  endforeach()
  get_filename_component(spec "${arg_SPEC}" ABSOLUTE)
  set(work "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${name}.tilewright")
  set(sources "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  file(MAKE_DIRECTORY "${work}")
  _tilewright_step(generate "${name}" "${spec}" "${sources}" "${work}/inputs.cmake" ${arg_TARGETS})
  include("${work}/inputs.cmake")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${generator_inputs})
  tilewright_add_generated_library("${name}" "${sources}")
endfunction()

# The same for a folder that `tilewright generate` wrote.
#
# For `tilewright build --shard`, _TILEWRIGHT_SHARE is a file that narrows the lists of shards, and
# only those are built. For `tilewright merge`, _TILEWRIGHT_MERGED is a folder of code objects.
function(tilewright_add_generated_library name sources)
  get_property(root GLOBAL PROPERTY TILEWRIGHT_ROOT)
  get_property(step GLOBAL PROPERTY TILEWRIGHT_STEP)
  set(work "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${name}.tilewright")
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  if(NOT CMAKE_CXX_COMPILER_LOADED)
    message(FATAL_ERROR "Tilewright needs C++: add CXX to the languages of project()")
  endif()

  set(ck_shards "")
  include("${sources}/src/library.cmake")
  list(LENGTH ck_shards is_ck)  # a share may have none
  file(MAKE_DIRECTORY "${work}")
  if(_TILEWRIGHT_SHARE)
    include("${_TILEWRIGHT_SHARE}")
  endif()
  if(is_ck)
    _tilewright_add_ck_library()
    return()
  endif()
  if(_TILEWRIGHT_MERGED)
    set(objects_folder "${_TILEWRIGHT_MERGED}")
    _tilewright_step(budget "${work}/toolchain.cmake" ${TILEWRIGHT_MEMORY})
    set(compile_mib 512)  # only host code
  else()
    set(objects_folder "${work}")
    _tilewright_step(toolchain "${sources}" "${CMAKE_CXX_COMPILER}" "${work}/toolchain.cmake"
                     ${TILEWRIGHT_MEMORY})
  endif()
  include("${work}/toolchain.cmake")
  _tilewright_join_pool(${budget_mib} ${compile_mib})

  set(code_objects "")
  set(packs "")
  foreach(slug IN LISTS slugs)
    if(NOT _TILEWRIGHT_MERGED)
      _tilewright_compile_shards(${slug} "${shards_${slug}}")
    endif()
    list(TRANSFORM shards_${slug} APPEND ".co" OUTPUT_VARIABLE objects)
    list(TRANSFORM objects PREPEND "${objects_folder}/${slug}/")
    list(APPEND code_objects ${objects})
    list(APPEND packs "${output}/${name}.${slug}.pack")
  endforeach()
  if(_TILEWRIGHT_SHARE)
    add_custom_target(${name} ALL DEPENDS ${code_objects})
    return()
  endif()

  file(GLOB_RECURSE embedded_headers
       "${root}/include/tilewright/device/*.hpp" "${root}/include/tilewright/emu/*.hpp"
       "${root}/ops/*.hpp")
  add_custom_command(
    OUTPUT "${work}/identity.cpp" "${output}/manifest.json" "${output}/manifest.py" ${packs}
    COMMAND ${step} pack "${sources}" "${objects_folder}" "${output}" "${work}/identity.cpp"
    DEPENDS "${sources}/src/manifest.json" "${root}/templates/identity.cpp.j2" ${code_objects}
            ${embedded_headers}
    COMMENT "Packing ${name}"
    VERBATIM)

  _tilewright_add_runtime()
  add_library(${name} SHARED "${sources}/src/table.cpp" "${work}/identity.cpp")
  _tilewright_configure_host_code(${name})
  # As plain objects, which Ninja and Make link in the same order, and so to the same bytes.
  target_link_libraries(${name} PRIVATE $<TARGET_OBJECTS:tilewright_runtime>
    $<TARGET_OBJECTS:tilewright_planners_${planners_id}> ${CMAKE_DL_LIBS} -pthread)
  add_dependencies(${name} tilewright_runtime tilewright_planners_${planners_id})
  # The header-only run-time compiler opens hiprtc or NVRTC.
  target_link_libraries(${name} INTERFACE ${CMAKE_DL_LIBS})
  add_library(${name}::${name} ALIAS ${name})
  target_include_directories(${name} INTERFACE
    "$<BUILD_INTERFACE:${root}/include>" "$<BUILD_INTERFACE:${sources}/src/include>")
  # A generator expression stops multi-config generators from adding a subfolder.
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "$<1:${output}>" DEBUG_POSTFIX "")
  _tilewright_install()
endfunction()

function(_tilewright_step)
  get_property(step GLOBAL PROPERTY TILEWRIGHT_STEP)
  execute_process(COMMAND ${step} ${ARGV} RESULT_VARIABLE failed
                  OUTPUT_VARIABLE notes ERROR_VARIABLE errors OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(notes)
    message(STATUS "${notes}")
  endif()
  if(failed)
    # Indented, or CMake would fold the lines.
    string(REPLACE "\n" "\n " errors " ${errors}")
    message(FATAL_ERROR "${errors}")
  endif()
endfunction()
