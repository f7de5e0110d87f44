pkg_check_modules(OPENBLAS REQUIRED openblas)
pkg_check_modules(SLEEF REQUIRED IMPORTED_TARGET sleef)

file(GLOB drivers CONFIGURE_DEPENDS *.c linalg/*.c)
add_library(td_cpu STATIC ${drivers})
target_compile_options(td_cpu PRIVATE -fopenmp-simd $<$<C_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
target_link_libraries(td_cpu PUBLIC td_backend PRIVATE PkgConfig::SLEEF ${CMAKE_DL_LIBS})

# OpenBLAS is loaded at run time (see blas.c), from the folder of the build that was found here.
target_include_directories(td_cpu SYSTEM PRIVATE ${OPENBLAS_INCLUDE_DIRS})
foreach(folder ${OPENBLAS_LIBRARY_DIRS})
    target_link_options(td_cpu INTERFACE LINKER:-rpath,${folder})
endforeach()

# LAPACK's calls of these go to linalg/, since the program's symbols come first.
foreach(name gemm gemv symv syrk syr2k trmm trsm swap laswp laed3 laed4 lasd3 lasd4)
    target_link_options(td_cpu INTERFACE
        LINKER:--export-dynamic-symbol=s${name}_,--export-dynamic-symbol=d${name}_)
endforeach()

# The same kernel sources, once for each CPU level.
file(GLOB kernels CONFIGURE_DEPENDS kernels/*.c)
function(tensord_cpu_level level)
    add_library(td_kernels_${level} OBJECT ${kernels})
    target_compile_definitions(td_kernels_${level} PRIVATE TD_LEVEL=${level})
    target_compile_options(td_kernels_${level} PRIVATE -fopenmp-simd ${ARGN})
    if(NOT TENSORD_SANITIZE)
        # Vectorising each loop's tail as well would add half to the build, for the last few elements.
        target_compile_options(td_kernels_${level} PRIVATE
            -O3 $<$<C_COMPILER_ID:GNU>:--param=vect-epilogues-nomask=0>)
    endif()
    target_link_libraries(td_kernels_${level} PRIVATE PkgConfig::SLEEF)
    target_sources(td_cpu PRIVATE $<TARGET_OBJECTS:td_kernels_${level}>)
endfunction()

tensord_cpu_level(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    target_link_libraries(td_cpu PRIVATE mvec)
    if(NOT TENSORD_SANITIZE)
        tensord_cpu_level(avx2 -march=x86-64-v3)
        tensord_cpu_level(avx512 -march=x86-64-v4)
        target_compile_definitions(td_cpu PRIVATE TD_X86_LEVELS)
    endif()
endif()
