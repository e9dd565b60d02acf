# The same build with clang itself: make -f flags.mk GPU=--offload-arch=sm_90
include Makefile

CC := "$(shell warpstack path clang)"
CFLAGS += $(shell warpstack flags --cflags $(GPU))
LDLIBS += $(shell warpstack flags --libs $(GPU) -O2)
