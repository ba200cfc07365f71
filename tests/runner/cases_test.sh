#!/bin/sh
# Every conformance case passes. Run from the build folder.
exec tests/conformance "${srcdir:?}/tests/cases"
