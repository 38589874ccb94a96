PG_CONFIG ?= pg_config

# These goals set up what they need, so they must work before PostgreSQL is installed.
# Each is the script tools/GOAL.sh.
TOOLS = arm bench deb demo dist harden lint psql soak stress test

ifneq ($(filter $(TOOLS),$(MAKECMDGOALS)),)

.PHONY: $(TOOLS)
$(TOOLS):
	@PG_CONFIG='$(PG_CONFIG)' tools/$@.sh $(ARGS)

else

EXTENSION = sessionwin
EXTVERSION = $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(EXTENSION).control)
MODULE_big = sessionwin

# From the bottom up: each part uses only those before it.
PARTS = core type aggregate window advice batch fold partition nodes planner stream

OBJS = $(patsubst %.c,%.o,$(wildcard src/*.c $(PARTS:%=src/%/*.c) $(PARTS:%=src/%/*/*.c)))
DATA = $(wildcard upgrade/*.sql)
DATA_built = $(EXTENSION)--$(EXTVERSION).sql
PG_CPPFLAGS = -Isrc
SHLIB_LINK = -lm
EXTRA_CLEAN = exported.map

REGRESS = setup $(filter-out setup,$(sort $(basename $(notdir $(wildcard sql/*.sql)))))
REGRESS_OPTS = --encoding=UTF8
ISOLATION = $(sort $(basename $(notdir $(wildcard test/specs/*.spec))))
ISOLATION_OPTS = --inputdir=test --load-extension=sessionwin

# Nothing here gains from JIT inlining, and bitcode would make clang a prerequisite.
override with_llvm = no

PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# The loops over a batch are short and hot.
$(filter src/batch/% src/core/% src/fold/% src/partition/% src/nodes/events.o,$(OBJS)): \
	override CFLAGS += $(CFLAGS_UNROLL_LOOPS) $(CFLAGS_VECTORIZE)

$(OBJS): $(wildcard src/*.h src/*/*.h src/*/*/*.h)

# Export only what the server calls. From 16 on, it arranges that itself.
ifeq ($(PORTNAME),linux)
SHLIB_LINK += -Wl,-Bsymbolic,--version-script=exported.map
$(shlib): exported.map
exported.map: $(OBJS)
	{ echo '{ global: _PG_init; Pg_magic_func; sessionwin_*_main;'; \
	  nm $^ | sed -n 's/.* T pg_finfo_\(.*\)/\1; pg_finfo_\1;/p'; echo 'local: *; };'; } >$@
endif

$(DATA_built): src/template.awk $(foreach p,$(PARTS),$(sort $(wildcard src/$p/*/*.sql)) $(sort $(wildcard src/$p/*.sql)))
	awk -f $^ >$@

endif
