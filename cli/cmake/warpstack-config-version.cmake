# Serves a request for this version, or an earlier one of the same series.
set(PACKAGE_VERSION "@VERSION@")
# Before 1.0, each minor version is a series of its own.
string(REGEX MATCH "^(0\\.)?[0-9]+" series "${PACKAGE_VERSION}")
if(PACKAGE_FIND_VERSION VERSION_GREATER_EQUAL series
   AND PACKAGE_FIND_VERSION VERSION_LESS_EQUAL PACKAGE_VERSION)
  set(PACKAGE_VERSION_COMPATIBLE TRUE)
endif()
if(PACKAGE_FIND_VERSION VERSION_EQUAL PACKAGE_VERSION)
  set(PACKAGE_VERSION_EXACT TRUE)
endif()
