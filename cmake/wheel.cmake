# What a wheel holds beside the Python files. It all lies in site-packages/treadle.
set(modules treadle_python)
set(libraries treadle)

# A library's run path also serves its calls of dlopen. That is how NVIDIA's wheels are found, in
# their layouts for CUDA 13 and CUDA 12, and only when a GPU is first used.
set(nvidia cu13 cuda_nvrtc cublas cudnn)
list(TRANSFORM nvidia REPLACE ".+" "${treadle_origin}/../nvidia/\\0/lib")
set_target_properties(treadle PROPERTIES INSTALL_RPATH "${nvidia}")

if(TARGET treadle_mpi)
  list(APPEND modules treadle_python_mpi)
  list(APPEND libraries treadle_mpi)
  set_target_properties(treadle_mpi PROPERTIES
    INSTALL_RPATH "${treadle_origin};${treadle_origin}/../nvidia/nccl/lib")
endif()
set_target_properties(${modules} PROPERTIES INSTALL_RPATH ${treadle_origin})
install(TARGETS ${modules} ${libraries} LIBRARY DESTINATION treadle)

if(TARGET treadle_cli)
  set_target_properties(treadle_cli PROPERTIES INSTALL_RPATH ${treadle_origin}/..)
  install(TARGETS treadle_cli RUNTIME DESTINATION treadle/bin)
endif()
