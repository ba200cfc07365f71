ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -include config.h -I$(srcdir) -I$(srcdir)/include \
	$(URING_CFLAGS) $(ZLIB_CFLAGS) $(ZSTD_CFLAGS) $(ISAL_CFLAGS) $(CHECK_CFLAGS) $(JANSSON_CFLAGS) \
	$(INIH_CFLAGS) $(LZMA_CFLAGS) $(LZ4_CFLAGS) $(SNAPPY_CFLAGS) $(BROTLI_CFLAGS) \
	$(JPEG_CFLAGS) $(SPNG_CFLAGS) $(WEBP_CFLAGS) $(PCRE2_CFLAGS) $(UTF8PROC_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread -fvisibility=hidden -Wall -Wextra -Wshadow -Wstrict-prototypes \
	-Wmissing-prototypes -Wformat=2 -Wvla $(WERROR)
# Or libtool would compile each source twice. The static library takes the same objects.
AM_LIBTOOLFLAGS = --tag=disable-static
libheadrace_la_LIBTOOLFLAGS =

include_HEADERS = include/headrace.h
pkgconfig_DATA = headrace.pc

# The whole library, with its inner functions in reach of the tests.
noinst_LTLIBRARIES = libcore.la
libcore_la_SOURCES =
libcore_la_LIBADD = $(URING_LIBS) $(ZLIB_LIBS) $(ZSTD_LIBS) $(ISAL_LIBS) -lm
libcore_la_LIBADD += $(LZMA_LIBS) $(BZIP2_LIBS) $(LZ4_LIBS) $(JPEG_LIBS) $(SPNG_LIBS) $(WEBP_LIBS)
libcore_la_LIBADD += $(SNAPPY_LIBS) $(BROTLI_LIBS) $(JANSSON_LIBS) $(TOKENIZER_LIBS)
# libcurl is loaded at the first URL, so only its headers are needed.
libcore_la_LIBADD += $(EXPAT_LIBS) $(NETTLE_LIBS)
AM_CPPFLAGS += $(CURL_CFLAGS) $(EXPAT_CFLAGS) $(NETTLE_CFLAGS)

lib_LTLIBRARIES = libheadrace.la
libheadrace_la_SOURCES =
libheadrace_la_LIBADD = libcore.la
# nodelete: a thread in a stalled read may outlast its pipeline, and so a dlclose().
libheadrace_la_LDFLAGS = -version-info 1:0:1 -no-undefined -Wl,-z,nodelete \
	-Wl,--version-script=$(srcdir)/headrace.map
EXTRA_libheadrace_la_DEPENDENCIES = headrace.map

# Programs get jemalloc; the library must not, or Python could not load it.
program_libs = libheadrace.la $(JEMALLOC_LIBS)

bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
TESTS =
CLEANFILES =
EXTRA_DIST = CHANGELOG.md LICENSE README.md headrace.map docs scripts .clang-format .clang-tidy

# Folders are taken whole, with what Python has left in them.
dist-hook:
	find $(distdir) -depth \( -name __pycache__ -o -name '*.so' \) -exec rm -r {} +

include base/build.am
include io/build.am
include ops/build.am
include engine/build.am
include cli/build.am
include python/build.am
include perf/build.am
include tests/build.am
