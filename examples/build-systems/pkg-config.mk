# The same build through pkg-config:
#   warpstack pkg-config pkgconfig --offload-arch=sm_90 -O2
#   PKG_CONFIG_PATH=pkgconfig make -f pkg-config.mk
include Makefile

CC := "$(shell warpstack path clang)"
CFLAGS += $(shell pkg-config --cflags warpstack)
LDLIBS += $(shell pkg-config --libs warpstack)
