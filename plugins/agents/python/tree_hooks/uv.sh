#!/bin/sh
# Stands in for uv while a tree is built. uv asks its interpreter in isolated mode, where
# sitecustomize.py does not run, so it is told of the layer here.
hooks=${0%/bin/uv}
PATH=$(printf '%s' "$PATH" | sed "s|$hooks/bin:||g")
layer() { "$1" "$hooks/culprit_layer.py"; }

if [ -x "${UV_PROJECT_ENVIRONMENT:-}/bin/python" ] && [ -n "${UV_PROJECT_ENVIRONMENT:-}" ]; then
	python=$(layer "$UV_PROJECT_ENVIRONMENT/bin/python") || exit
	export UV_PROJECT_ENVIRONMENT="${python%/bin/python}"
fi
case " $* " in *" pip "*) ;; *) exec uv "$@" ;; esac

python=${UV_PYTHON:-} system=${UV_SYSTEM_PYTHON:+--system} previous=
for word; do
	shift
	case $previous:$word in
	--python:* | -p:*) python=$word ;;
	*:--python=*) python=${word#*=} ;;
	*:--python | *:-p) ;;
	*:--system) system=--system ;;
	*) set -- "$@" "$word" ;;
	esac
	previous=$word
done
active=${VIRTUAL_ENV:-${CONDA_PREFIX:-}}
case $python in
*/*) ;;
*) [ -n "$system" ] || [ -z "$active" ] || python=$active ;;
esac
if [ -d "$python" ]; then
	python=$python/bin/python
elif [ ! -x "$python" ]; then
	python=$(uv python find ${system:+"$system"} ${python:+"$python"}) || exit
fi
UV_PYTHON=$(layer "$python") || exit
export UV_PYTHON
unset UV_SYSTEM_PYTHON
exec uv "$@"
