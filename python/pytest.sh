#!/usr/bin/env bash
# usage: pytest.sh PATH/oploom/_core.so PYTEST_ARGUMENTS...
set -euo pipefail

export PYTHONPATH=$PWD/${1%/oploom/*}
export PYTHONDONTWRITEBYTECODE=1
export HOME=$TEST_TMPDIR
shift
# Capturing by file descriptor would swallow the last words of a library that aborts.
exec "${OPLOOM_DEV_ENV:?run tests through ./bazelw test}/bin/python" -m pytest -q --capture=sys \
  -p no:cacheprovider --basetemp="$TEST_TMPDIR/pytest" --junitxml="$XML_OUTPUT_FILE" \
  -k "${TESTBRIDGE_TEST_ONLY:-}" "$@"
