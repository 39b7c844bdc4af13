#!/bin/sh
# Keeps the library in a cache by its name. It holds only PTX, so the driver's own cache is used too.
set -e
cached=${XDG_CACHE_HOME:-$HOME/.cache}/culprit-check/$CACHE_KEY.so
mkdir -p "${cached%/*}"
[ -e "$cached" ] ||
	nvcc -gencode arch=compute_80,code=compute_80 -shared -Xcompiler -fPIC scale.cu -o "$cached"
cp "$cached" libscale.so
