#!/bin/bash
# SPDX-License-Identifier: MIT
# Installs the extension as a user would, and runs its cases on that copy.
set -euo pipefail

python=${XDG_CACHE_HOME:-$HOME/.cache}/vgpu/pytorch/bin/python
cp -r pytorch "$TMPDIR/source"
"$python" -m pip install -q --no-index --no-build-isolation --no-deps \
	--target "$TMPDIR/site" "$TMPDIR/source" >&2
export PYTHONPATH=$PYTHONPATH:selftests/bench:$TMPDIR/site
exec "$python" selftests/pytorch/cases_extension.py
