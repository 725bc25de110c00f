#!/bin/sh
# Moves a log aside and compresses it.
set -eu
old="$1.$(date +%Y%m%d)"
mv "$1" "$old"
gzip "$old"
