AC_PREREQ([2.69])
AC_INIT([headrace], [0.2.0])
AC_CONFIG_SRCDIR([include/headrace.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects -Wall -Werror])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AM_PROG_AR
dnl One set of objects serves the shared and the static library.
LT_INIT([pic-only])
PKG_INSTALLDIR

dnl HR_REQUIRE(VARIABLE, MODULE, DEBIAN PACKAGE)
AC_DEFUN([HR_REQUIRE],
  [PKG_CHECK_MODULES([$1], [$2], [], [AC_MSG_ERROR([$2 is required; on Debian, install $3])])
   REQUIRED_MODULES="$REQUIRED_MODULES $2"])

dnl HR_OPTIONAL(VARIABLE, OPTION, MODULE, PURPOSE) sets have_OPTION and HAVE_VARIABLE.
AC_DEFUN([HR_OPTIONAL],
  [AC_ARG_WITH([$2], [AS_HELP_STRING([--without-$2], [do not use $3 ($4)])])
   have_$2=no
   AS_IF([test "x$with_$2" != xno], [PKG_CHECK_MODULES([$1], [$3], [have_$2=yes], [:])])
   AS_IF([test "x$with_$2$have_$2" = xyesno], [AC_MSG_ERROR([$3 was asked for but not found])])
   AS_IF([test $have_$2 = yes], [AC_DEFINE([HAVE_$1], [1], [Define if $3 is used.])],
     [AC_MSG_NOTICE([building without $3 ($4)])])
   AM_CONDITIONAL([HAVE_$1], [test $have_$2 = yes])])

HR_REQUIRE([URING], [liburing], [liburing-dev])
HR_REQUIRE([ZLIB], [zlib], [zlib1g-dev])
HR_REQUIRE([ZSTD], [libzstd], [libzstd-dev])
HR_OPTIONAL([ISAL], [isal], [libisal], [faster inflating and checksums])
AS_IF([test $have_isal = yes], [REQUIRED_MODULES="$REQUIRED_MODULES libisal"])
HR_OPTIONAL([LZMA], [lzma], [liblzma], [xz compression])
AS_IF([test $have_lzma = yes], [REQUIRED_MODULES="$REQUIRED_MODULES liblzma"])
HR_OPTIONAL([LZ4], [lz4], [liblz4], [LZ4 compression])
AS_IF([test $have_lz4 = yes], [REQUIRED_MODULES="$REQUIRED_MODULES liblz4"])
HR_OPTIONAL([SNAPPY], [snappy], [snappy], [the usual compression of Parquet])
AS_IF([test $have_snappy = yes], [REQUIRED_MODULES="$REQUIRED_MODULES snappy"])
HR_OPTIONAL([BROTLI], [brotli], [libbrotlidec], [Brotli in Parquet])
AS_IF([test $have_brotli = yes], [REQUIRED_MODULES="$REQUIRED_MODULES libbrotlidec"])

dnl libbz2 comes with no pkg-config file.
AC_ARG_WITH([bzip2], [AS_HELP_STRING([--without-bzip2], [do not use libbz2 (bzip2 compression)])])
AS_IF([test "x$with_bzip2" != xno],
  [AC_CHECK_HEADER([bzlib.h], [AC_CHECK_LIB([bz2], [BZ2_bzDecompressInit], [BZIP2_LIBS=-lbz2])])])
AS_IF([test -n "$BZIP2_LIBS"], [AC_DEFINE([HAVE_BZIP2], [1], [Define if libbz2 is used.])],
  [test "x$with_bzip2" = xyes], [AC_MSG_ERROR([libbz2 was asked for but not found])],
  [AC_MSG_NOTICE([building without libbz2 (bzip2 compression)])])
AC_SUBST([BZIP2_LIBS])

HR_OPTIONAL([JPEG], [jpeg], [libjpeg], [JPEG images; it must be libjpeg-turbo])
AS_IF([test $have_jpeg = yes], [REQUIRED_MODULES="$REQUIRED_MODULES libjpeg"])
HR_OPTIONAL([SPNG], [spng], [spng], [PNG images])
AS_IF([test $have_spng = yes], [REQUIRED_MODULES="$REQUIRED_MODULES spng"])
HR_OPTIONAL([WEBP], [webp], [libwebp], [WebP images])
AS_IF([test $have_webp = yes], [REQUIRED_MODULES="$REQUIRED_MODULES libwebp"])
HR_OPTIONAL([CURL], [curl], [libcurl], [reading URLs])
AS_IF([test $have_curl = yes], [AC_SEARCH_LIBS([dlopen], [dl])])
HR_OPTIONAL([EXPAT], [expat], [expat], [listing buckets])
AS_IF([test $have_expat = yes], [REQUIRED_MODULES="$REQUIRED_MODULES expat"])
HR_OPTIONAL([NETTLE], [nettle], [nettle], [signing requests to S3])
AS_IF([test $have_nettle = yes], [REQUIRED_MODULES="$REQUIRED_MODULES nettle"])
HR_OPTIONAL([JANSSON], [jansson], [jansson], [tokenizers, the Hub, headrace bench and the tests])
AS_IF([test $have_jansson = yes], [REQUIRED_MODULES="$REQUIRED_MODULES jansson"])
HR_OPTIONAL([PCRE2], [pcre2], [libpcre2-8], [tokenizers])
HR_OPTIONAL([UTF8PROC], [utf8proc], [libutf8proc], [tokenizers])
AS_IF([test $have_jansson$have_pcre2$have_utf8proc = yesyesyes],
  [AC_SUBST([TOKENIZER_LIBS], ["$PCRE2_LIBS $UTF8PROC_LIBS"])
   AC_DEFINE([HAVE_TOKENIZER], [1], [Define if tokenizer.json can be read.])
   REQUIRED_MODULES="$REQUIRED_MODULES libpcre2-8 libutf8proc"])
AM_CONDITIONAL([HAVE_TOKENIZER], [test -n "$TOKENIZER_LIBS"])
HR_OPTIONAL([JEMALLOC], [jemalloc], [jemalloc], [the allocator of the executables])
HR_OPTIONAL([CHECK], [check], [check], [the tests])
HR_OPTIONAL([INIH], [inih], [inih], [headrace bench])
AC_CHECK_DECLS([ini_max_line], [], [], [[#include <ini.h>]])
AM_CONDITIONAL([HAVE_BENCH], [test $have_inih$have_jansson = yesyes])
AM_CONDITIONAL([HAVE_LIMIT], [test $host_cpu = x86_64 && test $have_isal = yes])
AC_SUBST([REQUIRED_MODULES])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "x$enable_werror" = xyes], [AC_SUBST([WERROR], [-Werror])])

# For tests/support/main.c. In AM_LDFLAGS it would miss the suites that have flags of their own.
AC_SUBST([MORE_CPUS_LIBS], [-Wl,--wrap=hr_machine_cpus])

AC_CONFIG_FILES([Makefile headrace.pc])
AC_OUTPUT
