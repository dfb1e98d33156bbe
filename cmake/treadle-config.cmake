# Defines treadle::treadle, treadle::static and, if it was built, treadle::mpi. The last two may be
# asked for as components.
include("${CMAKE_CURRENT_LIST_DIR}/treadle-targets.cmake")

foreach(treadle_component IN LISTS treadle_FIND_COMPONENTS)
  if(TARGET treadle::${treadle_component})
    set(treadle_${treadle_component}_FOUND TRUE)
  else()
    set(treadle_${treadle_component}_FOUND FALSE)
    if(treadle_FIND_REQUIRED_${treadle_component})
      set(treadle_FOUND FALSE)
      string(CONCAT treadle_NOT_FOUND_MESSAGE "This Treadle has no component "
        "'${treadle_component}'. There is 'static', and 'mpi' if MPI was there when it was built.")
    endif()
  endif()
endforeach()
unset(treadle_component)
